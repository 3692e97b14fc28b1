from django import forms

from tickets.models import Ticket


class TicketForm(forms.ModelForm):
    priority = forms.IntegerField(min_value=1, max_value=5)

    class Meta:
        model = Ticket
        fields = ["title", "priority"]
