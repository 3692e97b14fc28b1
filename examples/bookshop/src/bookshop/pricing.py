"""Discounts and postage. Money is in cents, and weight in grams."""

BULK_DISCOUNTS = [(25, 15), (10, 10), (5, 5)]  # from so many copies, so many per cent off
FREE_POSTAGE_FROM = 5000


def discount_percent(copies: int) -> int:
    for least, percent in BULK_DISCOUNTS:
        if copies > least:
            return percent
    return 0


def line_price(unit_price: int, copies: int) -> int:
    full = unit_price * copies
    return full - full * discount_percent(copies) // 100


def postage(subtotal: int, grams: int) -> int:
    if subtotal == 0 or subtotal >= FREE_POSTAGE_FROM:
        return 0
    started_kilos = (grams + 999) // 1000
    return 250 + 100 * started_kilos
