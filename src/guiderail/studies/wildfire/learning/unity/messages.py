"""Makes mlagents-envs importable. Its message classes were generated for a protobuf long gone."""

import ast
import sys
from graphlib import TopologicalSorter
from importlib import import_module
from pathlib import Path
from types import ModuleType

from google.protobuf import descriptor_pool
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.internal import builder

PACKAGE = "mlagents_envs.communicator_objects"


def install() -> None:
    """Builds each module afresh from the schema in its source, which is read and never run."""
    if f"{PACKAGE}.unity_message_pb2" in sys.modules:
        return
    package = import_module(PACKAGE)
    schemas = [_schema(path) for path in Path(package.__path__[0]).glob("*_pb2.py")]
    files = {schema.name: schema for schema in schemas}
    for file in TopologicalSorter({s.name: s.dependency for s in schemas}).static_order():
        name = f"{Path(file).stem}_pb2"
        module = ModuleType(f"{PACKAGE}.{name}")
        descriptor = descriptor_pool.Default().AddSerializedFile(files[file].SerializeToString())
        builder.BuildMessageAndEnumDescriptors(descriptor, vars(module))
        builder.BuildTopDescriptorsAndMessages(descriptor, module.__name__, vars(module))
        sys.modules[module.__name__] = module
        setattr(package, name, module)


def _schema(path: Path) -> FileDescriptorProto:
    nodes = ast.walk(ast.parse(path.read_bytes()))
    given = next(n for n in nodes if isinstance(n, ast.keyword) and n.arg == "serialized_pb")
    text = next(n.value for n in ast.walk(given) if isinstance(n, ast.Constant))
    return FileDescriptorProto.FromString(str(text).encode("latin-1"))
