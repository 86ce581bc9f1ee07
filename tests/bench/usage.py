"""What a process and its helpers use, from /proc."""

import array
import os
from pathlib import Path

PAGE = os.sysconf("SC_PAGE_SIZE")
PRESENT, FROM_FILE, EXCLUSIVE = 1 << 63, 1 << 61, 1 << 56


def proc_numbers(text: str) -> dict[str, int]:
    """The numeric lines of /proc/PID/status or /proc/PID/io."""
    rows = (line.replace(":", " ").split() for line in text.splitlines())
    return {row[0]: int(row[1]) for row in rows if len(row) > 1 and row[1].isdigit()}


def family(pid: int) -> list[Path]:
    """The process, and then its children."""
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [Path("/proc", str(each)) for each in (pid, *children)]


def usage(pid: int) -> dict[str, int]:
    """Summed over every thread of the family. `cpu` is in nanoseconds."""
    processes = family(pid)
    threads = [thread for process in processes for thread in (process / "task").iterdir()]
    return {
        "cpu": sum(int((each / "schedstat").read_text().split()[0]) for each in threads),
        "wake-ups": sum(proc_numbers((each / "status").read_text())["voluntary_ctxt_switches"]
                        for each in threads),
        "reads": sum(proc_numbers((each / "io").read_text())["syscr"] for each in processes),
        "descriptors": sum(len(list((each / "fd").iterdir())) for each in processes)}


def resident_pages(process: Path) -> dict[int, int]:
    """From each page's number to its flags."""
    pages = {}
    with (process / "pagemap").open("rb", buffering=0) as pagemap:
        for line in (process / "maps").read_text().splitlines():
            start, end = (int(each, 16) // PAGE for each in line.split()[0].split("-"))
            entries = array.array("Q", os.pread(pagemap.fileno(), 8 * (end - start), 8 * start))
            pages.update((start + at, flags) for at, flags in enumerate(entries) if flags & PRESENT)
    return pages


def memory(pid: int) -> tuple[float, float]:
    """Resident and anonymous MiB of the family. A page that its members share counts once.

    A helper is a fork, so it shares a page by having it at the same address.
    """
    distinct = {(number, bool(flags & FROM_FILE),
                 process if flags & EXCLUSIVE and not flags & FROM_FILE else None)
                for process in family(pid) for number, flags in resident_pages(process).items()}
    anonymous = sum(not from_file for _, from_file, _ in distinct)
    return len(distinct) * PAGE / 2**20, anonymous * PAGE / 2**20
