"""The package's imports follow the layers that CONTRIBUTING.md shows."""

import ast
import sys
from graphlib import TopologicalSorter
from pathlib import Path

PACKAGE = "face_tracker_ros"
ROOT = Path(__file__).parents[1]
# Lowest first. A component imports from itself and from lower layers only.
LAYERS = [
    "jit intrinsics assets settings",
    "geometry",
    "structures",
    "networks fitting aam",
    "estimation",
    "tracking",
    "analysis",
    "selection",
    "tracker",
    "messages visualization runtime",
    "config_files",
    "ros sources sinks comparison anonymization",
    "demo",
    "cli",
]
LAYER_INDICES = {component: index for index, layer in enumerate(LAYERS) for component in layer.split()}
ENGINE = {name for name, index in LAYER_INDICES.items() if LAYER_INDICES["aam"] <= index <= LAYER_INDICES["tracker"]}
ENGINE_INDEPENDENT = {"messages", "visualization", "config_files", "sources", "sinks", "comparison"}
ROS_COMPONENTS = {"ros", "demo"}
# The components that may import each library. Any component may import numpy and the standard library.
LIBRARY_USERS = {
    "numba": {"jit", "intrinsics", "geometry"},
    "llvmlite": {"intrinsics"},
    "onnxruntime": {"networks"},
    "cv2": {
        "aam",
        "anonymization",
        "messages",
        "visualization",
        "config_files",
        "runtime",
        "sources",
        "sinks",
        "ros",
        "demo",
    },
    "yaml": {"config_files", "sources", "ros"},
    "rosbags": {"sources", "sinks", "ros"},
    "lz4": {"sources"},
    "mcap": {"sources"},
    "zstandard": {"sources"},
    "av": {"sources"},
    "PIL": {"messages", "sources"},
    "backports": {"sources"},
    "compression": {"sources"},  # in the standard library from Python 3.14
    "matplotlib": {"visualization"},
    "tqdm": {"cli"},
}


def get_module_name(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


def list_imported_modules(path):
    modules = set()
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            modules.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path}:{node.lineno} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
            modules.update(name if name in MODULE_PATHS else node.module for name in names)
    return modules


MODULE_PATHS = {get_module_name(path): path for path in (ROOT / PACKAGE).rglob("*.py")}
IMPORT_GRAPH = {module: list_imported_modules(path) for module, path in MODULE_PATHS.items()}


def is_import_allowed(module, imported):
    component = module.split(".")[1]
    library, *submodules = imported.split(".")
    if library == "numpy" or library in sys.stdlib_module_names:
        return True
    if library in ("training", "benchmarks", "test", "tools"):
        return False
    if library != PACKAGE:
        return component in LIBRARY_USERS.get(library, ROS_COMPONENTS)
    if not submodules:  # the package's __init__ re-exports the tracker
        return False
    target = submodules[0]
    if component in ENGINE_INDEPENDENT and target in ENGINE:
        return False
    return target == component or LAYER_INDICES[target] < LAYER_INDICES[component]


def test_imports_respect_layers_and_library_boundaries():
    violations = [
        f"{module} imports {imported}"
        for module, imports in IMPORT_GRAPH.items()
        for imported in sorted(imports)
        if module != PACKAGE and not is_import_allowed(module, imported)
    ]
    assert not violations, "\n".join(violations)


def test_import_graph_is_acyclic():
    order = TopologicalSorter(IMPORT_GRAPH).static_order()  # raises CycleError, which lists the cycle
    assert set(order) >= set(MODULE_PATHS)
