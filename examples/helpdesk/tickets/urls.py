from django.urls import path

from tickets import views

urlpatterns = [
    path("", views.queue, name="queue"),
    path("new/", views.report, name="report"),
]
