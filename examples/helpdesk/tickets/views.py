from django.shortcuts import redirect, render

from tickets.forms import TicketForm
from tickets.models import Ticket


def queue(request):
    tickets = Ticket.objects.filter(is_closed=False).order_by("-priority")
    return render(request, "tickets/queue.html", {"tickets": tickets})


def report(request):
    form = TicketForm(request.POST or None)
    if form.is_valid():
        form.save()
        return redirect("queue")
    return render(request, "tickets/report.html", {"form": form})
