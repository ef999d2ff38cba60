from django.conf import settings
from django.contrib.auth.mixins import LoginRequiredMixin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse_lazy
from django.views.generic import CreateView, ListView

from notes.forms import NoteForm
from notes.models import Note


class NoteList(ListView):
    model = Note
    template_name = "notes/list.html"


class NewNote(LoginRequiredMixin, CreateView):
    form_class = NoteForm
    template_name = "notes/new.html"
    success_url = reverse_lazy("list")


def about(request: HttpRequest) -> HttpResponse:
    return render(request, "notes/about.html", {"address": settings.SUPPORT_ADDRESS})
