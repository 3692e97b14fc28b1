"""An order: which books, and how many of each."""

from collections import Counter
from dataclasses import dataclass, field

from bookshop.pricing import line_price, postage


@dataclass(frozen=True)
class Book:
    title: str
    price: int
    grams: int


@dataclass
class Order:
    copies: Counter[Book] = field(default_factory=Counter)

    def add(self, book: Book, copies: int = 1) -> None:
        if copies < 1:
            raise ValueError("an order needs at least one copy")
        self.copies[book] += copies

    def subtotal(self) -> int:
        return sum(line_price(book.price, copies) for book, copies in self.copies.items())

    def total(self) -> int:
        grams = sum(book.grams * copies for book, copies in self.copies.items())
        return self.subtotal() + postage(self.subtotal(), grams)
