# The project that the cases patch. Its one bug: an order of exactly 50 should ship free.
pyproject.toml: |
  [project]
  name = "shop"
  version = "1"

  [tool.pytest.ini_options]
  addopts = "--doctest-modules -m 'not manual'"
  markers = ["manual"]
  pythonpath = ["."]

  [tool.ruff.lint]
  select = ["F"]
shop/__init__.py: ""
shop/prices.py: |
  FREE_FROM = 50


  def shipping(total):
      if total < 0:
          raise ValueError("negative total")
      if total > FREE_FROM:
          return 0
      return 5


  def discount(price, percent):
      """
      >>> discount(200, 10)
      180.0
      """
      return price * (100 - percent) / 100


  def label(name):
      return name.strip().title()


  class Cart:
      def __init__(self):
          self.items = []

      def add(self, price):
          self.items.append(price)

      def total(self):
          return sum(self.items)
tests/conftest.py: |
  import pytest

  from shop.prices import Cart


  @pytest.fixture
  def cart():
      cart = Cart()
      cart.add(20)
      return cart
tests/data/label.txt: "Green Tea\n"
tests/test_cart.py: |
  import unittest
  from pathlib import Path

  from shop import prices


  def test_total(cart):
      cart.add(7)
      assert cart.total() == 27
      assert len(cart.items) == 2


  def test_label():
      expected = (Path(__file__).parent / "data" / "label.txt").read_text()
      assert prices.label(" green tea") == expected.strip()


  class TestEmpty(unittest.TestCase):
      def test_empty(self):
          self.assertEqual(prices.Cart().total(), 0)
tests/test_prices.py: |
  import pytest

  from shop.prices import discount, shipping

  FEE = 5


  def close(got, wanted):
      assert abs(got - wanted) < 0.01


  def test_small_order():
      assert shipping(10) == FEE


  def test_free_from_fifty():
      assert shipping(50) == 0


  def test_negative():
      with pytest.raises(ValueError, match="negative"):
          shipping(-1)


  @pytest.mark.parametrize("price, percent, paid", [(100, 10, 90), (80, 25, 60)])
  def test_discount(price, percent, paid):
      close(discount(price, percent=percent), paid)
