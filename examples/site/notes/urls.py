from django.urls import include, path
from rest_framework.routers import DefaultRouter

from notes import api, views

router = DefaultRouter()
router.register("notes", api.NoteViewSet)

urlpatterns = [
    path("", views.NoteList.as_view(), name="list"),
    path("new/", views.NewNote.as_view(), name="new"),
    path("about/", views.about, name="about"),
    path("api/", include(router.urls)),
]
