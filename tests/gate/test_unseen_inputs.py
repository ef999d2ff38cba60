"""Inputs that raise no audit event: what C code and other programs read."""

import shutil
import subprocess
import sys
import sysconfig

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")

EXTENSION = """
#include <Python.h>
static PyObject *size(PyObject *self, PyObject *unused) {
    return PyLong_FromLong(getenv("FAST_IS_BROKEN") ? 0 : NUMBER);
}
static PyMethodDef methods[] = {{"size", size, METH_NOARGS}, {0}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "fast", 0, -1, methods};
PyMODINIT_FUNC PyInit_fast(void) { return PyModule_Create(&module); }
"""


def test_a_shell_depends_on_what_it_opened_and_on_which_files_there_are(shop_gate, project):
    test = """
        import subprocess
        def test_shell():
            script = "cat build/version; test ! -e stop"
            assert subprocess.check_output(script, shell=True) == b"1"
    """
    project.write({"tests/test_sh.py": test, "build/version": "1", "README.md": "Old."})
    project.write({".gitignore": "build/"})
    shop_gate()
    project.write({"README.md": "New."})
    assert shop_gate.ran() == []
    project.write({"build/version": "2"})
    assert shop_gate.ran(error="tests_failed") == ["test_shell"]
    project.write({"build/version": "1"})
    shop_gate()
    project.write({"stop": ""})
    assert shop_gate.ran(error="tests_failed") == ["test_shell"]


def test_a_process_that_c_code_starts_is_not_lost(shop_gate, project):
    test = """
        import ctypes
        def test_system():
            assert ctypes.CDLL(None).system(b"grep -q 20 tax.py") == 0
    """
    project.write({"tests/test_c.py": test})
    shop_gate()
    shop_gate.edit("tax.py", "20", "10 + 10")
    assert shop_gate.ran(error="tests_failed") == ["test_rate", "test_system"]


def test_code_and_data_beside_the_repository(shop_gate, project):
    test = """
        import sys
        sys.path.append("../common")
        import shared
        def test_code(): assert shared.rate() == 1
        def test_data(): assert open("../common/n.txt").read() == "1"
    """
    outside = {"../common/shared.py": "def rate(): return 1", "../common/n.txt": "1"}
    project.write({"tests/test_beside.py": test, **outside})
    shop_gate()
    project.write({name: text.replace("1", "22") for name, text in outside.items()})
    assert shop_gate.ran(error="tests_failed") == ["test_code", "test_data"]


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs a compiler")
def test_an_extension_that_is_rebuilt_or_reads_a_variable(shop_gate, project):
    def build(number):
        include = f"-I{sysconfig.get_path('include')}"
        words = ["gcc", "-shared", "-fPIC", include, f"-DNUMBER={number}", "-xc", "-", "-ofast.so"]
        subprocess.run(words, input=EXTENSION.encode(), cwd=project.root, check=True)

    test = "from fast import size\ndef test_fast(): assert size() == 1"
    project.write({"tests/test_fast.py": test})
    build(1)
    shop_gate()
    assert shop_gate.ran(env={"NOBODY_READS_THIS": "1"}) == []
    assert "test_fast" in shop_gate.ran(env={"FAST_IS_BROKEN": "1"}, error="tests_failed")
    shop_gate()
    build(2)
    assert shop_gate.ran(error="tests_failed") == ["test_fast"]


def test_a_child_has_no_modules_of_the_recorders(shop_gate, project):
    test = """
        import subprocess, sys
        def test_light():
            code = "import sys; sys.exit(len({'typing', 'threading', 'enum'} & set(sys.modules)))"
            assert subprocess.run([sys.executable, "-c", code]).returncode == 0
    """
    project.write({"tests/test_light.py": test})
    assert shop_gate()["passed"] == 4


def test_a_size_that_a_folders_entry_tells_is_an_input(shop_gate, project):
    test = "import os\ndef test_it(): assert sum(e.stat().st_size for e in os.scandir('d')) == 1"
    project.write({"tests/test_sizes.py": test, "d/x.txt": "1"})
    shop_gate()
    project.write({"d/x.txt": "222"})
    assert shop_gate.ran(error="tests_failed") == ["test_it"]
