import pytest
from notes.models import Note


@pytest.fixture
def note(db):
    return Note.objects.create(title="Tea")


def test_api_list(client, note):
    assert client.get("/api/notes/").json() == [{"id": note.id, "title": "Tea"}]


def test_api_is_read_only(client, note):
    assert client.delete(f"/api/notes/{note.id}/").status_code == 405


def test_admin_lists_titles(admin_client, note):
    assert "column-title" in admin_client.get("/admin/notes/note/").text
