# flake8: noqa: F821
# lit provides `config`.
import os
import platform
import sys

import lit.formats

config.name = "Weft"
config.test_format = lit.formats.ShTest(execute_external=True)
config.suffixes = [".c", ".cpp", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = os.path.join(config.weft_source, "test")
config.test_exec_root = os.path.join(config.weft_build, "test")

# -Dclang=22 runs the tests under that release.
clang = lit_config.params.get("clang", config.llvm_version)
if clang not in config.llvm_bins:
    lit_config.fatal(f"this build has no plugin for Clang {clang}")
config.llvm_bin = config.llvm_bins[clang]
config.environment["WEFT_CLANG"] = clang
config.available_features.update(f"clang-{version}" for version in config.llvm_bins)

# Tests call tracectl, weft-cc, clang, FileCheck, not and split-file by name.
config.environment["PATH"] = os.pathsep.join(
    [os.path.join(config.weft_build, "bin"), config.llvm_bin]
    + [config.llvm_bins[config.llvm_version], os.environ["PATH"]]
)
config.environment["PYTHONPATH"] = os.path.join(config.test_source_root, "Inputs")
config.environment["PYTHONDONTWRITEBYTECODE"] = "1"
config.environment["HOME"] = config.test_exec_root
# No test meets a daemon that is not its own.
config.environment["WEFT_HOME"] = os.path.join(config.test_exec_root, "no-daemon")

config.substitutions += [
    ("%python", sys.executable),
    ("%inputs", os.path.join(config.test_source_root, "Inputs")),
    ("%source", config.weft_source),
    ("%build", config.weft_build),
    # Clang's release builds skip the IR verifier unless asked.
    ("%cc", "weft-cc -fverify-intermediate-code"),
    ("%cxx", "weft-c++ -std=c++20 -fverify-intermediate-code"),
    ("%capture", "tracectl record -o %t.trace"),
    ("%events", "tracectl print %t.trace"),
]
if os.geteuid() == 0:
    config.available_features.add("root")
if config.sanitizers:
    config.environment["WEFT_SANITIZED"] = config.sanitizers

config.available_features.add(lit_config.params.get("cpu", platform.machine()))
if "cpu" in lit_config.params:
    cross = os.path.join(config.test_source_root, "cpus", "Inputs", "lit.cross.cfg.py")
    lit_config.load_config(config, cross)
