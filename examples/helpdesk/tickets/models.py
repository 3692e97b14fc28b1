from django.db import models

URGENT = 4


class Ticket(models.Model):
    title = models.CharField(max_length=80)
    priority = models.IntegerField(default=1)
    is_closed = models.BooleanField(default=False)

    def is_urgent(self):
        return self.priority >= URGENT
