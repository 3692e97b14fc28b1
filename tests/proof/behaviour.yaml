# Each case is shop.py, the body of its one test, and an edit that the test lets through.
# `pins` names the sides to pin, where the pin is written in a way of its own.
differences:
  a boundary:
    pins: [old, new]
    source: |
      def shipping(weight):
          if weight == 0:
              return 0
          return 495
    test: assert shipping(500) == 495
    edit: ["weight == 0", "weight is None"]
    shown: {function: shipping, path: shop.py, line: 1, call: shipping(0), before: "0", after: "495"}
  a pattern that refers to its own group:
    source: |
      import re

      QUOTED = re.compile(r"(<[a-z]{4}>)[0-9]{3}\1")


      def is_quoted(text):
          return QUOTED.fullmatch(text) is not None
    test: assert not is_quoted("plain")
    edit: ["[0-9]{3}", "[0-9]{4}"]
    shown: {function: QUOTED}
  an option that nothing annotates:
    source: |
      def words(text, most=None):
          if most == 0:
              return [text]
          return text.split()[:most]
    test: assert words("a b") == ["a", "b"]
    edit: ["most == 0", "most in (0, -1)"]
    shown: {function: words}
  a special method that goes:
    pins: [old]
    source: |
      class Bag:
          def __init__(self, items):
              self.items = items

          def __copy__(self):
              return Bag(self.items[:1])

          def size(self):
              return len(self.items)
    test: |
      bag = Bag([1, 2])
      assert bag.size() == 2
    edit: ["    def __copy__(self):\n        return Bag(self.items[:1])\n\n", ""]
    shown: {call: copy.copy(bag)}
    outcome: unproven
  a method that no test calls:
    source: |
      class Bag:
          def __init__(self, size):
              self.size = size

          def holds(self, weight: int):
              return weight <= self.size
    test: |
      bag = Bag(3)
      assert bag.size == 3
    edit: ["<=", "<"]
    shown: {function: Bag.holds, before: "True", after: "False"}
    outcome: unproven
  a function that no test calls:
    source: |
      NAME = "shop"


      def fee(weight: int):
          return 5 if weight > 20 else 0
    test: assert NAME
    edit: [">", ">="]
    shown: {call: fee(20), before: "0", after: "5"}
    outcome: unproven
  an exception:
    pins: [old]
    source: |
      def half(number):
          if number < 0:
              raise ValueError
          return number // 2
    test: assert half(4) == 2
    edit: ["number < 0", "number is None"]
    shown: {call: half(-1), before: raises ValueError, after: "-1"}
  a constant:
    source: |
      FREE_FROM = 50


      def is_free(total):
          return total >= FREE_FROM
    test: assert is_free(90)
    edit: ["50", "51"]
    shown: {function: FREE_FROM, call: is_free(50), before: "True", after: "False"}
  an object's state:
    pins: [old]
    source: |
      class Cart:
          def __init__(self):
              self.changes = 0

          def add(self, item):
              self.changes += 1
              return item
    test: |
      cart = Cart()
      assert cart.add("a") == "a"
    edit: ["+= 1", "+= 2"]
    shown: {function: Cart.add, observed: cart.changes, before: "1", after: "2"}
  an argument:
    pins: [old]
    source: |
      def smallest(items):
          items = sorted(items)
          return items[0]
    test: assert smallest([2, 1]) == 1
    edit: ["items = sorted(items)", "items.sort()"]
    shown: {observed: its argument items, before: "[2, 1]", after: "[1, 2]"}
  a generator:
    pins: [old]
    source: |
      def pages():
          yield from range(3)
    test: assert next(pages()) == 0
    edit: ["range(3)", "range(2)"]
    shown: {before: "[0, 1, 2]", after: "[0, 1]"}
  a coroutine:
    pins: [old]
    source: |
      import asyncio  # noqa: F401


      async def capped(number):
          return min(number, 10)
    test: assert asyncio.run(capped(3)) == 3
    edit: ["10", "11"]
    shown: {function: capped, before: "10", after: "11"}
  output:
    pins: [old]
    source: |
      def greet():
          print("Hello")
    test: assert greet() is None
    edit: [Hello, Hi]
    shown: {observed: its output}

refactorings:
  a path in the sandbox:
    source: |
      import os

      HERE = os.path.dirname(os.path.abspath(__file__))


      def has_source(folder):
          return os.path.exists(os.path.join(folder, "shop.py"))
    test: assert has_source(HERE)
    edit: ["os.path.exists", "os.path.isfile"]
  a clock:
    source: |
      import time


      def stamp():
          return {"fine": time.time(), "coarse": int(time.time())}
    test: assert stamp()
    edit: ["return {", "return {} | {"]
  random numbers:
    source: |
      import os
      import random


      def toss():
          return [random.random() < 0.5, os.urandom(1)[0] % 2]
    test: assert len(toss()) == 2
    edit: ["random.random() < 0.5", "random.choice((True, False))"]
  a set:
    source: |
      def unique(words):
          return list(set(words))
    test: assert len(unique(["a", "b", "c", "a"])) == 3
    edit: ["set(words)", "dict.fromkeys(words)"]
  a file and an address:
    source: |
      def save(folder):
          path = folder / "order.txt"
          path.write_text("one")
          return path, object()
    test: assert save(tmp_path)
    edit: ['write_text("one")', 'write_bytes(b"one")']
  an address in capitals:
    source: |
      class Box:
          def __repr__(self):
              return f"<Box at 0x{id(self):X}>"


      def pack():
          return Box()
    test: assert pack()
    edit: ["return Box()", "box = Box()\n    return box"]
