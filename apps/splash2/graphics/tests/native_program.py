"""Runs a program's native build in the current directory, for the graphics programs' tests."""

import re
import subprocess

from jobs import BUILD, PATIENCE_S


class NativeProgram:
    def __init__(self, name):
        self.path = BUILD / "libexec" / "edgedsm" / "native" / name

    def finish(self, arguments, status):
        command = [self.path, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def output(self, *arguments):
        return self.finish(arguments, 0).stdout

    def verified(self, *arguments):
        output = self.output(*arguments, "--verify")
        assert "VERIFIED" in output.splitlines()
        return output

    def refusal(self, *arguments):
        return self.finish(arguments, 2).stderr

    def assert_every_stale_page_is_caught(self, *arguments):
        """Returns the number of pages."""
        page, pages = 0, 1
        while page < pages:
            output = self.finish([*arguments, "--corrupt", page], 1).stdout
            assert "VERIFICATION FAILED" in output.splitlines()
            pages = int(re.search(r"Made page \d+ of (\d+) stale", output)[1])
            page += 1
        return pages
