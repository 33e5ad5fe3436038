"""The project configures and compiles as packagers and older systems need."""

import json
import re
import shlex
import subprocess
from pathlib import Path

from jobs import BUILD

SOURCE = Path(__file__).parents[2]
# What the headers of Linux 5.10 and glibc 2.34 lack.
NEWER_NAMES = {
    "linux/userfaultfd.h": "UFFD_USER_MODE_ONLY UFFD_FEATURE_MINOR_SHMEM "
    "UFFD_FEATURE_WP_HUGETLBFS_SHMEM UFFDIO_REGISTER_MODE_MINOR UFFDIO_CONTINUE_MODE_WP",
    "sys/mman.h": "MADV_POPULATE_READ MADV_POPULATE_WRITE",
}


def test_a_packagers_run_path_is_kept(tmp_path):
    options = ["-DEDGEDSM_TESTS=OFF", "-DEDGEDSM_PROGRAMS=OFF", "-DCMAKE_INSTALL_RPATH=/a/lib;/b"]
    subprocess.run(["cmake", "-G", "Ninja", "-S", SOURCE, "-B", tmp_path, *options], check=True)
    paths = re.findall(r'NEW_RPATH "(.*)"', (tmp_path / "cmake_install.cmake").read_text())
    assert len(paths) >= 3
    assert [path for path in paths if not re.fullmatch(r"\\?\$ORIGIN[^:]*:/a/lib:/b", path)] == []


def test_no_source_needs_a_name_that_older_headers_lack(tmp_path):
    for header, names in NEWER_NAMES.items():
        (tmp_path / header).parent.mkdir()
        undefined = "".join(f"#undef {name}\n" for name in names.split())
        (tmp_path / header).write_text(f"#pragma once\n#include_next <{header}>\n{undefined}")
    newer = re.compile(r"\b(" + "|".join(" ".join(NEWER_NAMES.values()).split()) + r")\b")
    commands = json.loads((BUILD / "compile_commands.json").read_text())
    checked = 0
    for part in ("transport", "dsm", "apps"):
        for source in (SOURCE / part).rglob("*.cpp"):
            if not newer.search(source.read_text()):
                continue
            compiler, *flags = shlex.split(command_for(source, commands))
            paths = [flag for flag in flags if flag.startswith(("-I", "-std"))]
            expand = [compiler, "-E", "-P", "-isystem", tmp_path, *paths, source]
            text = subprocess.run(expand, check=True, capture_output=True, text=True).stdout
            code = re.sub(r'"[^"\n]*"', "", text)
            assert newer.findall(code) == [], source
            checked += 1
    assert checked > 0


def command_for(source, commands):
    """That of the file itself, or of the batch that includes it."""
    for entry in commands:
        batch = Path(entry["file"]).read_text() if "/Unity/" in entry["file"] else ""
        if entry["file"] == str(source) or f'{source}"' in batch:
            return entry["command"]
    raise AssertionError(f"nothing compiles {source}")
