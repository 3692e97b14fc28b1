from django.contrib import admin

from tickets.forms import TicketForm
from tickets.models import Ticket


@admin.register(Ticket)
class TicketAdmin(admin.ModelAdmin):
    form = TicketForm
    list_display = ["title", "priority"]
