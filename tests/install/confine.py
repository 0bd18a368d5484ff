"""usage: confine.py PROFILE PROGRAM [ARGUMENT ...]

Runs a program under a container's seccomp profile, which it loads with libseccomp as container runtimes do.
"""

import ctypes
import json
import os
import sys
from pathlib import Path

ALLOW, ERRNO, MASKED_EQUAL = 0x7FFF0000, 0x00050000, 7


class Comparison(ctypes.Structure):
    _fields_ = [
        ("index", ctypes.c_uint),
        ("operator", ctypes.c_int),
        ("mask", ctypes.c_uint64),
        ("value", ctypes.c_uint64),
    ]


profile = json.loads(Path(sys.argv[1]).read_text())
assert profile["defaultAction"] == "SCMP_ACT_ERRNO"
library = ctypes.CDLL("libseccomp.so.2")
library.seccomp_init.restype = ctypes.c_void_p
context = ctypes.c_void_p(library.seccomp_init(ERRNO | profile["defaultErrnoRet"]))

for rule in profile["syscalls"]:
    conditions = rule.get("args", [])
    assert rule["action"] == "SCMP_ACT_ALLOW" and all(it["op"] == "SCMP_CMP_MASKED_EQ" for it in conditions)
    comparisons = [Comparison(it["index"], MASKED_EQUAL, it["value"], it["valueTwo"]) for it in conditions]
    array = (Comparison * len(comparisons))(*comparisons)
    for name in rule["names"]:
        number = library.seccomp_syscall_resolve_name(name.encode())
        assert library.seccomp_rule_add_array(context, ALLOW, number, len(array), array) == 0, name

assert library.seccomp_load(context) == 0
os.execv(sys.argv[2], sys.argv[2:])
