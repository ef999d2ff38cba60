from notes.models import Note


def test_word_count():
    assert Note(text="two words").word_count() == 2


def test_notes_are_sorted(db):
    for title in "ba":
        Note.objects.create(title=title)
    assert [note.title for note in Note.objects.all()] == ["a", "b"]
