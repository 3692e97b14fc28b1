from django.test import TestCase

from tickets.models import Ticket


class QueueTests(TestCase):
    @classmethod
    def setUpTestData(cls):
        Ticket.objects.create(title="No paper", priority=3)
        Ticket.objects.create(title="No power", priority=4)
        Ticket.objects.create(title="No coffee", is_closed=True)

    def test_closed_tickets_are_left_out(self):
        self.assertNotContains(self.client.get("/"), "No coffee")

    def test_urgent_tickets_are_marked(self):
        page = self.client.get("/")
        self.assertContains(page, "No power (urgent)")
        self.assertNotContains(page, "No paper (urgent)")


class ReportTests(TestCase):
    def test_a_report_joins_the_queue(self):
        page = self.client.post("/new/", {"title": "No light", "priority": 5}, follow=True)
        self.assertContains(page, "No light (urgent)")

    def test_a_priority_has_its_limits(self):
        self.client.post("/new/", {"title": "No limits", "priority": 6})
        self.assertFalse(Ticket.objects.exists())
