Feature: Claims from sources
  A claim is verified only if its source really reports it.

  Scenario: A retracted source is not used
    Given the retracted source "10.5555/case-05"
    When I ask the question "Does ostrazol slow tumour growth in mice?"
    Then the source is not eligible

  Scenario: A hypothesis is not verified
    Given the source "10.5555/case-04"
    When I ask the question "Does dremanib improve memory in rats?"
    Then the claim is a hypothesis
    And the claim is not verified

  Scenario Outline: The species decides whether a claim is direct
    Given the source "<doi>"
    When I ask the question "<question>"
    Then the claim is about the species "<species>"
    And the claim is <standing>

    Examples:
      | doi             | question                                       | species   | standing   |
      | 10.5555/case-01 | Does velorin lower blood pressure in mice?     | mice      | direct     |
      | 10.5555/case-03 | Does quillamine speed wound healing in humans? | zebrafish | not direct |
