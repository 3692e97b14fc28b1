# Small applications whose tests run through every regression. An edit is [path, old, new].

django:
  files:
    pytest.ini: "[pytest]\naddopts = -p pytest_django.plugin --ds settings --nomigrations\npythonpath = .\n"
    settings.py: |
      import secrets

      SECRET_KEY = secrets.token_hex()
      INSTALLED_APPS = ["shop"]
      ROOT_URLCONF = "shop.views"
      DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
      TEMPLATES = [{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}]
      MIDDLEWARE = [
          "django.middleware.csrf.CsrfViewMiddleware",
          "django.middleware.clickjacking.XFrameOptionsMiddleware",
      ]
    shop/__init__.py: ""
    shop/models.py: |
      import uuid

      from django.db import models


      class Customer(models.Model):
          id = models.UUIDField(primary_key=True, default=uuid.uuid4)
          name = models.TextField()
          password_hash = models.TextField(default="x")


      class Order(models.Model):
          customer = models.ForeignKey(Customer, models.CASCADE)
          state = models.TextField(default="open")
          changed = models.DateTimeField(auto_now=True)
    shop/templates/orders.html: |
      <h1 class="big" id="top">Orders</h1>{% csrf_token %}<p>It is {% now "H:i:s.u" %}.</p>
      {% for order in orders %}<li>{{ order.customer.name }}</li>{% endfor %}
    shop/views.py: |
      import logging

      from django.core.mail import send_mail
      from django.http import JsonResponse
      from django.shortcuts import render
      from django.urls import path

      from shop.models import Customer, Order


      def orders(request):
          return render(request, "orders.html", {"orders": Order.objects.select_related()})


      def users(request):
          found = Customer.objects.order_by("id").values("id", "name")
          return JsonResponse({"users": list(found)})


      def ship(request, number):
          Order.objects.filter(pk=number).update(state="shipped")
          send_mail("Shipped", "It is on its way.", "shop@example.com", ["you@example.com"])
          logging.getLogger("shop").info("Shipped one")
          return JsonResponse({}, status=201)


      urlpatterns = [path("orders", orders), path("users", users), path("ship/<int:number>", ship)]
    test_shop.py: |
      from django.test import TestCase

      from shop.models import Customer, Order


      class ShopTests(TestCase):
          def setUp(self):
              for name in ("Ann", "Bo", "Cy"):
                  self.order = Order.objects.create(customer=Customer.objects.create(name=name))

          def test_orders(self):
              self.assertContains(self.client.get("/orders"), "Ann")

          def test_users(self):
              response = self.client.get("/users")
              self.assertEqual(len(response.json()["users"]), 3)

          def test_ship(self):
              self.client.post(f"/ship/{self.order.pk}")
              self.assertEqual(Order.objects.get(pk=self.order.pk).state, "shipped")
  regressions:
    - [shop/views.py, select_related(), all()]
    - [shop/views.py, '"id", "name"', '"id", "name", "password_hash"']
    - [shop/views.py, filter(pk=number), all()]
    - [shop/views.py, "    send_mail(", "    for _ in range(2):\n        send_mail("]
    - [shop/views.py, .info(, .error(]
    - [shop/templates/orders.html, ">Orders<", ">Odrers<"]
    - [settings.py, '    "django.middleware.clickjacking.XFrameOptionsMiddleware",', ""]
  shown:
    - "POST /ship/3: updated 1 row of shop_order, now updates 3"
    - "GET /users: the response has a new field, users[].password_hash"
    - "POST /ship/3: sent 1 mail, now sends 2"
    - "GET /orders: made 1 query, now makes 4 (3 alike on shop_customer)"
    - "GET /orders: the response said 'Orders', now says 'Odrers'"
    - "GET /orders and 2 other routes: has lost the header x-frame-options"
    - "POST /ship/3: now logs ERROR 'Shipped one'"
  pins:
    - 'self.assertNotIn("password_hash", response.json()["users"][0])'
    - "with self.assertNumQueries(1):"
    - 'self.assertContains(response, "Orders")'
    - "self.assertEqual(len(mail.outbox), 1)"
  refactoring:
    - [shop/views.py, 'Order.objects.filter(pk=number).update(state="shipped")', "order = Order.objects.get(pk=number)\n    order.state = 'shipped'\n    order.save()"]
    - [shop/views.py, "    found =", "    __import__('uuid').uuid4()\n    found ="]
    - [shop/templates/orders.html, '<h1 class="big" id="top">', "<!-- The title -->\n<h1 id='top' class='big'>\n  "]
    - [settings.py, secrets.token_hex(), secrets.token_urlsafe()]

flask:
  files:
    shop.py: |
      import secrets
      import time

      import flask
      import sqlalchemy as sql

      app = flask.Flask(__name__)
      engine = sql.create_engine("sqlite://")
      columns = sql.Column("id", sql.Integer, primary_key=True), sql.Column("cents", sql.Integer)
      bills = sql.Table("bills", sql.MetaData(), *columns)
      bills.create(engine)


      @app.post("/bills")
      def add():
          with engine.begin() as connection:
              connection.execute(bills.insert().values(cents=flask.request.json["euros"] * 100))
          return {"token": secrets.token_urlsafe(), "at": time.time(), "tags": list({"a", "b", "c"})}


      @app.delete("/bills/<int:number>")
      def remove(number):
          return "", 204
    test_shop.py: |
      from shop import app

      client = app.test_client()


      def test_add():
          assert client.post("/bills", json={"euros": 3}).get_json()["token"]


      def test_remove():
          assert client.delete("/bills/1").status_code < 400
  regressions:
    - [shop.py, "* 100", "* 10"]
    - [shop.py, "204", "200"]
    - [shop.py, '"at": time.time(), ', '"when": time.time(), ']
  shown:
    - "DELETE /bills/1: answered 204, now answers 200"
    - "POST /bills: the response has a new field, when"
    - "POST /bills: the response has lost the field at"
    - "POST /bills: the column bills.cents was 300, is now 30"
  pins:
    - "assert response.status_code == 204"
    - 'assert "at" in response.json'
  refactoring:
    - [shop.py, '    return {"token"', "    secrets.token_bytes()\n    return {\"token\""]
    - [shop.py, 'list({"a", "b", "c"})', 'list({*"cba"})']

starlette:
  files:
    shop.py: |
      import uuid
      from types import SimpleNamespace

      import httpx2
      from starlette.applications import Starlette
      from starlette.responses import JSONResponse
      from starlette.routing import Route

      USERS = [SimpleNamespace(id=uuid.uuid4(), name="Ann")]
      bank = httpx2.Client(transport=httpx2.MockTransport(lambda _: httpx2.Response(200)))


      async def users(request):
          return JSONResponse([{"id": str(user.id), "name": user.name} for user in USERS])


      def pay(request):
          bank.post("https://bank.example/pay", json={"currency": "EUR"})
          return JSONResponse({})


      app = Starlette(routes=[Route("/users", users), Route("/pay", pay, methods=["POST"])])
    test_shop.py: |
      from starlette.testclient import TestClient

      from shop import app

      client = TestClient(app)


      def test_users():
          response = client.get("/users")
          assert response.json()[0]["name"] == "Ann"


      def test_pay():
          assert client.post("/pay").is_success
  regressions:
    - [shop.py, '"name": user.name', '"name": user.name, "password_hash": "x"']
    - [shop.py, EUR, USD]
  shown:
    - "GET /users: the response has a new field, [].password_hash"
    - "POST /pay: the outgoing request's body.currency was 'EUR', is now 'USD'"
  pins:
    - 'assert "password_hash" not in response.json()[0]'
  refactoring:
    - [shop.py, '{"id": str(user.id), "name": user.name}', 'dict(name=user.name, id=f"{user.id}")']

plain:
  files:
    shop.py: |
      import sqlite3
      import time
      import warnings


      def connect():
          database = sqlite3.connect(":memory:")
          database.execute("create table jobs (state, at)")
          database.executemany("insert into jobs (state, at) values (?, ?)", [("open", 1)] * 2)
          return database


      def purge(database):
          database.cursor().execute("delete from jobs where rowid = :row", {"row": 1})


      def mine(database):
          return database.execute("select state from jobs where at = ? and state = 'open'", [1]).fetchall()


      def export(folder):
          warnings.simplefilter("always")
          (folder / "report.txt").write_text(f"Total 12 at {time.time()} in {folder}")


      def fee(cents):
          return cents // 10
    test_shop.py: |
      import shop


      def test_purge():
          shop.purge(shop.connect())


      def test_mine():
          assert isinstance(shop.mine(shop.connect()), list)


      def test_export(tmp_path):
          shop.export(tmp_path)


      def test_fee():
          assert shop.fee(55) < 10
  regressions:
    - [shop.py, "rowid = :row", "rowid >= :row"]
    - [shop.py, " and state = 'open'", ""]
    - [shop.py, "Total 12", "Sum 12"]
    - [shop.py, '"always")', "\"always\")\n    warnings.warn('Old', DeprecationWarning)"]
    - [shop.py, "// 10", "/ 10"]
  shown:
    - "test_shop.py::test_purge: deleted 1 row of jobs, now deletes 2"
    - "test_shop.py::test_mine: no longer filters jobs by state"
    - "test_shop.py::test_export: the file report.txt said 'Total 12 at"
    - "test_shop.py::test_export: now warns with DeprecationWarning 'Old'"
    - "fee(55) was 5, is now 5.5 (in test_shop.py::test_fee)"
  refactoring:
    - [shop.py, 'database.cursor().execute("delete from jobs where rowid = :row", {"row": 1})', 'database.execute("DELETE FROM jobs WHERE rowid = 1")']
    - [shop.py, "at = ? and state = 'open'", "jobs.state in ('open') and not at <> ?"]
    - [shop.py, '(folder / "report.txt")', 'folder.joinpath("report.txt")']
