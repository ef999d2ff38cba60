Feature: Review

  Background:
    Given the source "10.5555/case-01"
    When I ask the question "Does velorin lower blood pressure in mice?"

  Rule: Only a reviewer puts claims in a summary

    Scenario: A reviewer approves
      When the reviewer "editor" approves
      Then the summary says:
        """
        - Velorin lowered blood pressure in mice by 12 mmHg. [10.5555/case-01]
        """

    Scenario: Someone else tries
      When "visitor" tries to approve
      Then they are refused
      And the summary is empty
