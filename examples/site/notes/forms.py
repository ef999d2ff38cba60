from django import forms

from notes.models import Note


class NoteForm(forms.ModelForm):
    title = forms.CharField(min_length=3)

    class Meta:
        model = Note
        fields = ("title", "text")
