import pytest
from bookshop.orders import Book, Order
from bookshop.pricing import discount_percent

EMMA = Book("Emma", price=900, grams=400)


def order_of(copies):
    order = Order()
    order.add(EMMA, copies)
    return order


def test_an_empty_order_is_free():
    assert Order().total() == 0


def test_postage_is_by_the_started_kilo():
    assert order_of(1).total() == 900 + 350
    assert order_of(3).total() == 2700 + 450


def test_four_copies_get_no_discount():
    assert order_of(4).subtotal() == 3600


def test_ten_copies_get_ten_per_cent_off():
    assert order_of(10).subtotal() == 8100
    assert discount_percent(10) == 10


def test_a_large_order_is_posted_free():
    assert order_of(30).total() == 22950


def test_no_copies_is_an_error():
    with pytest.raises(ValueError, match="at least one"):
        order_of(0)
