"""Runs the loader and the test programs as an ordinary user, who cannot read the checkout."""

import os
import shutil

from harness import checked
from support import BUILD, SPANBPF, command

NOBODY = 65534
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]


class Home:
    """A directory of that user's, with a copy of the loader."""

    def __init__(self, directory):
        self.directory = directory
        self.loader = self.copy(SPANBPF)
        for name in (
            "spanbpf-net",
            "libspanbpf_alloc.so",
            "libspanbpf_wait.so",
            "spanbpf-patch.so",
            "spanbpf-first.so",
            "libspanbpf.so.1",
        ):
            self.copy(BUILD / name)
        os.chown(directory, NOBODY, NOBODY)

    def copy(self, file):
        return shutil.copy(file, self.directory)

    def spanbpf(self, *words, wrapper=(), **options):
        return command(*wrapper, *AS_NOBODY, self.loader, *words, cwd=self.directory, **options)

    def profile(self, program, *words, flags=(), **options):
        """Returns the windows of `spanbpf run`, and the finished process."""
        done = self.spanbpf(
            "run", "-o", "profile.json", *flags, "--", self.copy(program), *words, **options
        )
        return checked((self.directory / "profile.json").read_text()), done
