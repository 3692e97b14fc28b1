# Ways for a test to depend on a file or a name without opening the one or calling the other.
#
# Each case has a folder of its own, which is a package: HERE stands for its name. `test` is the body
# of its one test, which passes until the edit is made. An edit is [path, old, new]; with a null `old`
# it creates the file. The cases share one project, but for those that another case's edit would run, or
# whose edit would run the others: each of these is `alone`.

a size from stat:
  files: {a.js: x}
  test: assert all(each.stat().st_size < 3 for each in Path("HERE").glob("*.js"))
  edit: [a.js, x, xxxxx]

a size from a listing:
  files: {assets/a.js: x}
  test: assert all(each.stat().st_size < 3 for each in os.scandir("HERE/assets"))
  edit: [assets/a.js, x, xxxxx]

a size from getsize:
  files: {a.js: x}
  test: assert os.path.getsize("HERE/a" + ".js") < 3
  edit: [a.js, x, xxxxx]

a pattern with no wildcard:
  test: assert not glob.glob("HERE/new" + ".txt")
  edit: [new.txt, null, x]

a link to its folder:
  files: {site/a.txt: old}
  test: |
    (tmp_path / "site").symlink_to(Path("HERE/site").absolute())
    assert [each.read_text() for each in (tmp_path / "site").iterdir()] == ["old"]
  edit: [site/a.txt, old, new]

a folder's descriptor:
  files: {site/a.txt: old}
  test: |
    folder = os.open("HERE/site", os.O_RDONLY)
    assert os.read(os.open("a" + ".txt", os.O_RDONLY, dir_fd=folder), 9) == b"old"
  edit: [site/a.txt, old, new]

a source from its loader:
  files: {code.py: "# old\n"}
  test: assert "old" in code.__loader__.get_source(code.__name__)
  edit: [code.py, old, new]

a source that a warning has read first:
  files: {code.py: "def price():\n    return 1  # old\n"}
  test: |
    warnings.formatwarning("Old.", UserWarning, price.__code__.co_filename, 2)
    assert "old" in inspect.getsource(price)
  head: from HERE.code import price
  edit: [code.py, old, new]

a module that is sought:
  test: assert importlib.util.find_spec("HERE." + "sig" + "nals") is None
  edit: [signals.py, null, "READY = True\n"]

a module that is tried:
  test: |
    with pytest.raises(ImportError):
        importlib.import_module("HERE." + "ta" + "sks")
  edit: [tasks.py, null, "READY = True\n"]

a module from sys.modules:
  files: {code.py: "SPEED = 1\n"}
  test: assert sys.modules[f"HERE.{'co' + 'de'}"].SPEED == 1
  edit: [code.py, "1", "2"]

a type in a string:
  files: {code.py: "Id = int\n\ndef find(ids: 'list[Id]'):\n    pass\n"}
  test: assert code.HINTS(code.find)["ids"] == list[int]
  head: code.HINTS = typing.get_type_hints  # Under its own name, any new member would run this test.
  edit: [code.py, "= int", "= str"]

a private member:
  files: {code.py: "class Safe:\n    __pin = 1\n"}
  test: assert code.Safe._Safe__pin == 1
  edit: [code.py, "1", "2"]

a protocol that is checked at run time:
  files:
    code.py: "class Boat:\n    def sail(self):\n        pass\n"
    kinds.py: |
      import typing

      @typing.runtime_checkable
      class Vessel(typing.Protocol):
          def sail(self): ...
  head: from HERE.kinds import Vessel
  test: assert isinstance(code.Boat(), Vessel)
  edit: [code.py, sail, drift]

a name that a comprehension also binds:
  files: {code.py: "depth = 1\n\ndef dive():\n    return [depth for depth in (5,)] and depth\n"}
  test: assert code.dive() == 1
  edit: [code.py, "= 1", "= 2"]

a name that an inner function and a class also bind:
  files:
    code.py: |
      height = 1

      def climb():
          def rest():
              height = 0

          class Peak:
              height = 9

              def above(self):
                  return height

          return Peak().above()
  test: assert code.climb() == 1
  edit: [code.py, "= 1", "= 2"]

a module that another exports under a new name:
  files: {settings.py: "PORT = 1\n", front.py: "from . import settings as conf\n"}
  head: from HERE.front import conf
  test: assert conf.PORT == 1
  edit: [settings.py, "1", "2"]

a module from __import__:
  files: {code.py: "WIDTH = 1\n"}
  test: assert __import__("HERE." + "co" + "de", fromlist=["x"]).WIDTH == 1
  edit: [code.py, "1", "2"]

a function that becomes a generator:
  files: {code.py: "def pages():\n    return []\n"}
  test: assert not inspect.isgeneratorfunction(code.pages)
  edit: [code.py, return, yield from]

a generator that becomes a function, beside another edit:
  files: {code.py: "def chapters():\n    yield 1\n"}
  test: assert inspect.isgeneratorfunction(code.chapters)
  edit: [code.py, "yield 1", "return [1]\n\nUNUSED = 1"]

a member that a lambda looks up:
  files: {code.py: "class Box:\n    size = 1\n\nlook = lambda name: getattr(Box, name)\n"}
  test: assert code.look("si" + "ze") == 1
  edit: [code.py, "1", "2"]
  alone: true

a member whose name __getattr__ computes:
  files:
    code.py: |
      class Box:
          size = 1

      class Loud:
          def __getattr__(self, name):
              return getattr(Box, name.lower())
  test: assert code.Loud().SIZE == 1
  edit: [code.py, "1", "2"]
  alone: true

a table that an import fills through a second name:
  files:
    code.py: |
      TABLES = {"vat": {}}

      def fill():
          table = TABLES["vat"]
          table["rate"] = 1

      FILLED = fill()
  test: assert code.TABLES["vat"]["rate"] == 1
  edit: [code.py, "= 1", "= 2"]
  alone: true

a list that an import extends in place:
  files: {code.py: "def fill(rows):\n    rows += [1]\n\nROWS = []\nFILLED = fill(ROWS)\n"}
  test: assert code.ROWS == [1]
  edit: [code.py, "[1]", "[2]"]
  alone: true

a method that is called by a computed name:
  files: {code.py: "class Old:\n    def row(self):\n        return 1\n\nclass New(Old):\n    oars = 2\n"}
  test: assert operator.methodcaller("r" + "ow")(code.New()) == 1
  edit: [code.py, "oars = 2\n", "oars = 2\n\n    def row(self):\n        return 2\n"]
  alone: true

a field that is only annotated:
  files: {code.py: "class Row:\n    name: str\n"}
  test: assert len(typing.get_type_hints(code.Row)) == 1
  edit: [code.py, "str\n", "str\n    age: int\n"]
  alone: true

a name that is bound within a condition:
  files: {code.py: "if (LEVEL := 1) > 5:\n    LOUD = True\n"}
  test: assert code.LEVEL == 1
  edit: [code.py, ":= 1", ":= 2"]
  alone: true
