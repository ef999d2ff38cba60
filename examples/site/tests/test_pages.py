from django.contrib.auth.models import User
from django.test import TestCase
from django.urls import reverse
from notes.models import Note


class PageTests(TestCase):
    def test_empty_list(self):
        self.assertContains(self.client.get("/"), "<title>Notes</title>")

    def test_list_counts_words(self):
        Note.objects.create(title="Shopping", text="milk and eggs")
        self.assertContains(self.client.get("/"), "Shopping (3 words)")

    def test_about(self):
        self.assertContains(self.client.get("/about/"), "Write to help@example.org")

    def test_unknown_page(self):
        self.assertEqual(self.client.get("/help/").status_code, 404)

    def test_writing_needs_a_login(self):
        self.assertEqual(self.client.get(reverse("new")).status_code, 302)

    def test_writing(self):
        self.client.force_login(User.objects.create_user("writer"))
        self.client.post("/new/", {"title": "Tea"})
        self.assertEqual(Note.objects.get().title, "Tea")

    def test_stylesheet(self):
        self.assertContains(self.client.get("/static/notes/site.css"), "margin")
