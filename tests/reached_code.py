"""The code that a function can reach, without what cannot change a result.

Comments, docstrings, annotations, layout and the module that a definition lives in do not count.
"""

import ast
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from topology_recovery.assets.framework.node import Node
from topology_recovery.digests import digest
from topology_recovery.resources.warehouse.tables import Table

PACKAGE = "topology_recovery."
_NOT_BEHAVIOR = ("annotation", "returns", "ctx", "kind")
_DATA_SUFFIXES = (".txt", ".html")


def read_file(path):
    return path.read_text(encoding="utf-8")


@dataclass
class Module:
    path: Path
    definitions: dict = field(default_factory=lambda: defaultdict(list))
    imports: dict = field(default_factory=dict)


def imports_in(tree):
    """The product's names that a tree imports, each with its dotted path."""
    return {
        alias.asname or alias.name: f"{node.module}.{alias.name}".removeprefix(PACKAGE)
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom) and node.module.startswith(PACKAGE)
        for alias in node.names
    }


def behavior_of(node):
    """A tree as nested lists. Empty fields are left out, since they differ between Pythons."""
    if isinstance(node, list):
        return [behavior_of(item) for item in node if not _is_inert(item)]
    if not isinstance(node, ast.AST):
        return repr(node)
    fields = [(name, value) for name, value in ast.iter_fields(node) if name not in _NOT_BEHAVIOR]
    filled = [[name, behavior_of(value)] for name, value in fields if value not in (None, [])]
    return [type(node).__name__, *filled]


def _is_inert(node):
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_docstring or bool(isinstance(node, ast.ImportFrom) and imports_in(node))


class Source:
    """Names are dotted paths within the package. `read` lets a test edit a file in memory."""

    def __init__(self, read=read_file):
        self._read, self._modules = read, {}
        self._definition = cache(self._definition)

    def reach(self, roots, stops_at):
        """A digest of all that the roots reach, and the names at which the search stopped."""
        seen, stopped, parts, waiting = set(), set(), [], list(roots)
        while waiting:
            if (name := waiting.pop()) in seen:
                continue
            seen.add(name)
            if name not in roots and stops_at(name):
                stopped.add(name)
                continue
            own_parts, references, is_asset = self._definition(name)
            if name in roots or not is_asset:  # a parent counts by its content
                parts += own_parts
                waiting += references
        return digest(sorted(parts)), stopped

    def _definition(self, name):
        """Its digests, the names that it refers to, and whether it is an asset."""
        module_name, _, short = name.rpartition(".")
        module = self._module(module_name)
        if short not in module.definitions:  # passed on from another module, or a module
            return [], [module.imports[short]] if short in module.imports else [], False
        value = getattr(import_module(PACKAGE + module_name), short, None)
        if isinstance(value, Table):
            return [digest(value.name, [(c.name, c.type) for c in value.columns])], [], False
        statements = module.definitions[short]
        return (
            [digest(behavior_of(s), *self._data(module, s)) for s in statements],
            [reference for s in statements for reference in self._references(module_name, s)],
            isinstance(value, Node),
        )

    def _module(self, name):
        if name not in self._modules:
            module = self._modules[name] = Module(Path(find_spec(PACKAGE + name).origin))
            for statement in ast.parse(self._read(module.path)).body:
                if isinstance(statement, ast.FunctionDef | ast.ClassDef):
                    module.definitions[statement.name].append(statement)
                    continue
                module.imports |= imports_in(statement)
                for node in ast.walk(statement):
                    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                        module.definitions[node.id].append(statement)
        return self._modules[name]

    def _references(self, module_name, statement):
        module = self._module(module_name)
        known = module.imports | {name: f"{module_name}.{name}" for name in module.definitions}
        known |= imports_in(statement)
        for node in ast.walk(statement):
            if isinstance(node, ast.Name) and node.id in known:
                yield known[node.id]
            elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
                owner = known.get(node.value.id)
                if (node.value.id, node.attr) == ("step", "encoder"):
                    yield "resources.compute.encoder.EncoderResource"
                elif owner and self._is_module(owner):
                    yield f"{owner}.{node.attr}"

    def _is_module(self, name):
        package, _, short = name.rpartition(".")
        path = self._module(package).path
        return path.name == "__init__.py" and path.with_name(f"{short}.py").exists()

    def _data(self, module, statement):
        """The texts and templates beside a module that a statement names."""
        names = {node.value for node in ast.walk(statement) if isinstance(node, ast.Constant)}
        for path in sorted(module.path.parent.iterdir()):
            if path.name in names:
                files = sorted(path.iterdir()) if path.is_dir() else [path]
                yield from (self._read(file) for file in files if file.suffix in _DATA_SUFFIXES)
