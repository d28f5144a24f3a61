"""Which files in the folder are reports, and reading them."""

from collections.abc import Iterator
from dataclasses import dataclass

from resolverd.errors import ResolverdError, explain
from resolverd.reports.folder.directories import PENDING, RESOLVED, TOP
from resolverd.reports.folder.files import File, Folder, TooLargeError
from resolverd.reports.report import MAX_REWRITTEN_BYTES, Report, digest_of, parse_report, too_large
from resolverd.util import jsonfile


@dataclass(frozen=True, slots=True)
class FiledReport:
    """A report, and the file it was read from."""

    report: Report
    file: File

    @property
    def path(self) -> str:
        return self.file.path

    @property
    def archived(self) -> bool:
        return self.path.startswith(f"{RESOLVED}/")

    @property
    def arrived_at(self) -> float:
        """The time by the disk's clock, which no reporter can set."""
        return self.file.status.st_ctime

    @property
    def filed_at(self) -> float:
        return self.report.timestamp or self.file.status.st_mtime


def is_open_path(path: str, extension: str = ".json") -> bool:
    """Whether the path is an open report's: in pending/, or beside the index, where older reporters put them."""
    place, _, name = path.rpartition("/")
    return _is_named(name, extension) and (place == PENDING or (place == TOP and name.startswith("error_")))


def open_paths(folder: Folder, extension: str = ".json") -> list[str]:
    paths = [*(f"{PENDING}/{name}" for name in folder.names(PENDING)), *folder.names(TOP)]
    return [path for path in paths if is_open_path(path, extension)]


def archived_paths(folder: Folder) -> Iterator[str]:
    return (f"{RESOLVED}/{name}" for name in folder.each_name(RESOLVED) if _is_named(name, ".json"))


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def read_report(folder: Folder, path: str) -> FiledReport | None:
    try:
        file = folder.read(path, MAX_REWRITTEN_BYTES)
    except TooLargeError:
        raise too_large(folder.where(path)) from None
    return FiledReport(parse_report(file.data, name_of(path), folder.where(path)), file) if file else None


def read_if_report(folder: Folder, path: str) -> FiledReport | None:
    try:
        return read_report(folder, path)
    except ResolverdError:
        return None


def digest_at(folder: Folder, path: str) -> str | None:
    """Returns the digest of the report in a file, even one that is too faulty to work on."""
    try:
        file = folder.read(path, MAX_REWRITTEN_BYTES)
        fields = jsonfile.load(file.data, path) if file else None
    except ResolverdError:
        return None
    return digest_of(fields, name_of(path)) if isinstance(fields, dict) else None


def read_all(folder: Folder, problems: list[str]) -> Iterator[FiledReport]:
    """Yields open reports and then archived ones, so that a report that is archived meanwhile is not missed.

    Errors are added to `problems`. A file in the archive that is not a report is skipped silently.
    """
    for list_paths, read in ((open_paths, read_report), (archived_paths, read_if_report)):
        try:
            paths = sorted(list_paths(folder))
        except OSError as error:
            paths = []
            problems.append(explain(error, folder.path))
        for path in paths:
            try:
                if filed := read(folder, path):
                    yield filed
            except (ResolverdError, OSError) as error:
                problems.append(explain(error, folder.where(path)))


def _is_named(name: str, extension: str) -> bool:
    # Editors and macOS leave dot files with the same extension beside the real one.
    return name.lower().endswith(extension) and not name.startswith(".")
