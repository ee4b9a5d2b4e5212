"""The transcripts that the Entire CLI stores in a repository, on one branch or under one ref for each checkpoint."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct, structs

from ..common.cache import compute_cache_key
from ..common.errors import Refusal
from ..common.json_io import parse_json, serialize_json
from ..projects.repositories import find_repository_root
from ..readers.base import SessionLogs
from ..readers.file_header import FileHeader
from ..readers.log_files import MAX_LOG_BYTES, check_log_size
from ..readers.registry import READERS_BY_ENTIRE_AGENT, get_reader, iter_readers
from ..readers.session_trees import group_by_root
from ..readers.values import as_object, as_objects, parse_arguments
from .git import BlobReader, GitError, GitRepository, GitRunner, find_git
from .refs import rank_branch_tips

_CHECKPOINT_BRANCH = "entire/checkpoints/v1"
_CHECKPOINT_REF_PREFIX = "refs/entire/checkpoints/"
#: A session's metadata file, or one chunk of its transcript. The first two path components are the checkpoint ID.
_SESSION_FILE = re.compile(
    r"(?P<directory>(?P<checkpoint>\w\w/\w+)(?:/\d+)?)/(?P<name>metadata\.json|full\.jsonl(?:\.\d+)?)"
)
#: The log of a subagent of one of a checkpoint's sessions. Its directory is named after the call that started it.
_TASK_FILE = re.compile(
    r"(?P<directory>(?P<checkpoint>\w\w/\w+)/tasks/[\w-]{1,200})/(?P<name>agent-[\w-]{1,200}\.jsonl)"
)
_SESSION_ID = re.compile(rb'"session_id"\s*:\s*"(?:\d{4}-\d\d-\d\d-)?([\w.-]{1,200})"')
_AGENT_NAME = re.compile(rb'"agent"\s*:\s*"([\w -]+)"')
_CHECKPOINT_TRAILER = re.compile(r"^\s*Entire-Checkpoint: *(\w+)", re.M)


class _TranscriptCopy(Struct, frozen=True):
    """A session's transcript as one checkpoint stores it."""

    checkpoint_id: str
    #: Its directory on the checkpoint branch.
    directory: str
    metadata_blob: str | None
    #: A long transcript is stored in several chunks.
    blobs: tuple[str, ...]
    #: The total size of `blobs` in bytes. None if one of them is missing.
    size: int | None = None
    #: For a subagent's log, its file name.
    subagent_file: str | None = None

    @property
    def path(self) -> Path:
        """The name by which messages refer to it."""
        return Path(_CHECKPOINT_BRANCH, self.directory)


class EntireCheckpoints:
    """The checkpoints of `repository`. Transcripts are extracted to `scratch_directory`; see `open_checkpoints`."""

    def __init__(self, git: GitRunner, blobs: BlobReader, repository: GitRepository, scratch_directory: Path) -> None:
        self._git, self._blobs, self._repository = git, blobs, repository
        self.scratch_directory = scratch_directory
        #: By session ID, the readable copies, largest first.
        self._copies_by_session: dict[str, list[_TranscriptCopy]] = {}
        #: By checkpoint ID, the readable logs of subagents.
        self._tasks_by_checkpoint: dict[str, list[_TranscriptCopy]] = defaultdict(list)
        #: By the ID of a main session, that ID followed by those of its subagents.
        self._ids_by_root: dict[str, list[str]] = {}
        #: The error message of each entry of `list_sessions` that stands for unreadable data, by its `revision`.
        self._errors_by_revision: dict[str, str] = {}

    def list_sessions(self) -> list[SessionLogs]:
        """Return an entry for each session. It has no reader and no files on disk until `extract_session` is called.

        An unreadable checkpoint or transcript gets an entry of its own, which `extract_session` refuses. That way it is
        reported by every import, and the readable copies of the same session are still imported.
        """
        tips = self._list_tips()
        if not tips:
            raise Refusal(
                "has no checkpoints of the Entire CLI; fetch them with: "
                f"git fetch origin {_CHECKPOINT_BRANCH}:{_CHECKPOINT_BRANCH}, "
                f"or git fetch origin '{_CHECKPOINT_REF_PREFIX}*:{_CHECKPOINT_REF_PREFIX}*'"
            )
        copies: list[_TranscriptCopy] = []
        unreadable_entries = []
        trees = self._list_trees(sorted({sha for sha, _ in tips}))
        for (sha, directory_prefix), ref_name in sorted(tips.items()):
            if isinstance(tree := trees[sha], GitError):
                message = f"git could not read the checkpoint ({tree})"
                checkpoint_id = ref_name.rpartition("/")[2]
                unreadable_entries.append(self._make_refused_entry(checkpoint_id, Path(ref_name), message))
            else:
                copies += _list_copies(tree, directory_prefix)
        copies_by_session = defaultdict(list)
        for copy in self._fill_sizes(copies):
            if not copy.subagent_file:
                copies_by_session[self._read_session_id(copy)].append(copy)
            elif not _find_copy_error(copy):
                self._tasks_by_checkpoint[copy.checkpoint_id].append(copy)

        for session_id, session_copies in copies_by_session.items():
            session_copies.sort(key=lambda copy: (copy.size or 0, copy.blobs, copy.directory), reverse=True)
            errors = {copy: _find_copy_error(copy) for copy in session_copies}
            if rejected_copy := next((copy for copy in session_copies if errors[copy]), None):
                message = f"the transcript of session {session_id} {errors[rejected_copy]}"
                unreadable_entries.append(self._make_refused_entry(session_id, rejected_copy.path, message))
            if readable_copies := [copy for copy in session_copies if not errors[copy]]:
                self._copies_by_session[session_id] = readable_copies

        self._ids_by_root = group_by_root({key: self._read_parent_id(key) for key in self._copies_by_session})
        checkpoints_by_root = {
            root_id: {copy.checkpoint_id for session_id in session_ids for copy in copies_by_session[session_id]}
            for root_id, session_ids in self._ids_by_root.items()
        }
        session_counts = Counter(chain.from_iterable(checkpoints_by_root.values()))
        commits_by_checkpoint = self._collect_commits_by_checkpoint()
        sessions = []
        for root_id, session_ids in self._ids_by_root.items():
            tree_copies = [copy for session_id in session_ids for copy in self._copies_by_session[session_id]]
            tree_copies += self._list_tasks(root_id)
            # A checkpoint has every session that was open at the commit, so a shared one is no evidence for any of
            # them. Their own calls and writes still link them to the commit.
            own_checkpoints = [key for key in checkpoints_by_root[root_id] if session_counts[key] == 1]
            shas = {sha for key in own_checkpoints for sha in commits_by_checkpoint.get(key, ())}
            sessions.append(_make_session_entry(root_id, tree_copies, tuple(sorted(shas))))
        return sessions + unreadable_entries

    def extract_session(self, entry: SessionLogs) -> SessionLogs:
        """Write the transcripts of `entry`, from `list_sessions`, to disk, and return it with its reader and files.

        Raise `Refusal` if a transcript is too large, missing or corrupt, or is in no supported format.
        """
        if error := self._errors_by_revision.get(entry.revision):
            raise Refusal(f"{entry.files[0]}: {error}")
        paths = self._extract_copies(entry.session_id)
        header = FileHeader(paths[0])
        reader = next((reader for reader in iter_readers() if reader.can_read(header)), None)
        if reader is None:
            raise Refusal(f"{entry.files[0]}: not a log of any agent that Runshelf reads")
        files = paths if reader.merges_copies else paths[:1]
        files += [self._extract_copies(subagent_id)[0] for subagent_id in self._ids_by_root[entry.session_id][1:]]
        files += [path for path in self._extract_tasks(entry.session_id, paths) if reader.can_read(FileHeader(path))]
        return structs.replace(entry, reader=reader.name, files=tuple(files))

    def _list_tasks(self, session_id: str) -> list[_TranscriptCopy]:
        """Return the subagents' logs in the checkpoints of `session_id`, largest first, whichever session ran them."""
        checkpoint_ids = {copy.checkpoint_id for copy in self._copies_by_session[session_id]}
        tasks = [task for checkpoint_id in checkpoint_ids for task in self._tasks_by_checkpoint.get(checkpoint_id, ())]
        return sorted(tasks, key=lambda task: (-(task.size or 0), task.directory))

    def _extract_tasks(self, session_id: str, transcript_paths: list[Path]) -> list[Path]:
        """Write the largest log of each subagent that `transcript_paths`, or such a log, has the call for."""
        tasks = self._list_tasks(session_id)
        paths_by_name: dict[str, Path] = {}
        pending_paths = list(transcript_paths) if tasks else []
        byte_count = 0
        while pending_paths:
            caller_log = pending_paths.pop().read_bytes()
            for task in tasks:
                name = task.subagent_file or ""
                if name not in paths_by_name and f'"{task.path.name}"'.encode() in caller_log:
                    byte_count += task.size or 0
                    check_log_size(byte_count)
                    path = paths_by_name[name] = transcript_paths[0].parent / "tasks" / task.path.name / name
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(self._read_transcript(task, session_id))
                    pending_paths.append(path)
        return [paths_by_name[name] for name in sorted(paths_by_name)]

    def _extract_copies(self, session_id: str) -> list[Path]:
        """Write the distinct copies of the transcript of `session_id` to disk. Return their paths, largest first."""
        paths: list[Path] = []
        longest_transcript = b""
        for copy in self._copies_by_session[session_id]:
            # Most copies are a prefix of the longest one. Their blob hashes show that without reading them.
            if paths and copy.blobs == (self._hash_object("blob", memoryview(longest_transcript)[: copy.size]),):
                continue
            path = self.scratch_directory / copy.path / f"{session_id}.jsonl"
            if path in paths:
                continue
            transcript = self._read_transcript(copy, session_id)
            longest_transcript = longest_transcript or transcript
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(transcript)
            paths.append(path)
        return paths

    def _read_parent_id(self, session_id: str) -> str | None:
        """Return the ID of the session that ran `session_id` as a subagent, or None."""
        smallest_copy = self._copies_by_session[session_id][-1]
        agent_name = _AGENT_NAME.search(self._read_metadata(smallest_copy))
        reader_name = READERS_BY_ENTIRE_AGENT.get(agent_name[1].decode()) if agent_name else None
        if reader_name is None:
            return None
        first_line = (self._blobs.read_blob(smallest_copy.blobs[0], MAX_LOG_BYTES) or b"").partition(b"\n")[0]
        return get_reader(reader_name).get_parent_id(parse_arguments(first_line.decode(errors="replace")))

    def _list_tips(self) -> dict[tuple[str, str], str]:
        """Return the checkpoint ref names by (SHA, prefix that turns a path in it into its path on the branch)."""
        branches = self._repository.branches
        tips = {(sha, ""): name for name, sha in branches.items() if name.endswith(f"/{_CHECKPOINT_BRANCH}")}
        for name, sha in self._repository.list_refs(_CHECKPOINT_REF_PREFIX).items():
            checkpoint_id = name.rpartition("/")[2]
            tips[sha, f"{checkpoint_id[:2]}/{checkpoint_id[2:]}/"] = name
        return tips

    def _list_trees(self, commit_shas: list[str]) -> dict[str, dict[str, str] | GitError]:
        """Return, for each of `commit_shas`, its blobs by path, or the error that prevents listing them."""
        try:
            return dict(zip(commit_shas, self._read_trees(commit_shas), strict=True))
        except GitError as error:
            if len(commit_shas) == 1:
                return {commit_shas[0]: error}
        middle = len(commit_shas) // 2
        return self._list_trees(commit_shas[:middle]) | self._list_trees(commit_shas[middle:])

    def _read_trees(self, commit_shas: list[str]) -> list[dict[str, str]]:
        """Return the blobs of each of `commit_shas` by path, with two git processes. `ls-tree` takes only one tree."""
        stdin = "".join(f"{sha}^{{tree}}\n" for sha in commit_shas)
        tree_shas = self._git.run("cat-file", "--batch-check=%(objectname)", stdin=stdin).decode().splitlines()
        if not all(map(str.isalnum, tree_shas)):
            raise GitError("its commit or tree is missing")
        empty_tree = self._hash_object("tree", b"")
        stdin = "".join(f"{empty_tree} {sha}\n" for sha in tree_shas)
        trees: list[dict[str, str]] = []
        # Git repeats each input line, and then prints `:MODE MODE BLOB BLOB STATUS<tab>PATH` for each file.
        for line in self._git.run("diff-tree", "--stdin", "-r", stdin=stdin).decode(errors="replace").splitlines():
            columns, _, path = line.partition("\t")
            if not path:
                trees.append({})
            elif columns.startswith(":000000 100"):
                trees[-1][path] = columns.split()[3]
        if len(trees) != len(commit_shas):
            raise GitError("its tree is corrupt")
        return trees

    def _fill_sizes(self, copies: list[_TranscriptCopy]) -> Iterator[_TranscriptCopy]:
        """Yield `copies` with `size` set. Unlike `git ls-tree -l`, this handles missing blobs in every git version."""
        stdin = "".join(f"{blob}\n" for copy in copies for blob in copy.blobs)
        output = self._git.run("cat-file", "--batch-check=%(objectname) %(objectsize)", stdin=stdin).decode()
        # For a missing blob, git prints `missing` in place of the size.
        sizes = {blob: int(size) for blob, size in map(str.split, output.splitlines()) if size.isdigit()}
        for copy in copies:
            is_present = all(blob in sizes for blob in copy.blobs)
            yield structs.replace(copy, size=sum(sizes[blob] for blob in copy.blobs)) if is_present else copy

    def _read_metadata(self, copy: _TranscriptCopy) -> bytes:
        return (self._blobs.read_blob(copy.metadata_blob) if copy.metadata_blob else None) or b""

    def _read_session_id(self, copy: _TranscriptCopy) -> str:
        match = _SESSION_ID.search(self._read_metadata(copy))
        return match[1].decode() if match else copy.directory.replace("/", "")

    def _read_transcript(self, copy: _TranscriptCopy, session_id: str) -> bytes:
        chunks = []
        for blob in copy.blobs:
            chunk = self._blobs.read_blob(blob, MAX_LOG_BYTES)
            if chunk is None:
                raise Refusal(
                    f"{copy.path}: git could not read blob {blob} of the transcript of session {session_id}; "
                    "`git fsck` may show the cause"
                )
            chunks.append(chunk)
        return _join_chunks(chunks)

    def _make_refused_entry(self, session_id: str, path: Path, message: str) -> SessionLogs:
        revision = compute_cache_key(str(path), message)
        self._errors_by_revision[revision] = message
        return SessionLogs("", session_id, (path,), revision=revision)

    def _collect_commits_by_checkpoint(self) -> dict[str, list[str]]:
        """Return the commits whose trailers name each checkpoint: those on the default branch, or else all of them."""
        ranked_tips = rank_branch_tips(self._repository.branches, self._repository.head)
        all_tips, default_branch_tips = set().union(*ranked_tips), ranked_tips[0] | ranked_tips[1]
        return self._read_trailers(all_tips) | self._read_trailers(default_branch_tips)

    def _read_trailers(self, tips: set[str]) -> dict[str, list[str]]:
        if not tips:
            return {}
        options = ("--ignore-missing", "--stdin", "--grep=Entire-Checkpoint:", "--format=%x00%H%n%B")
        output = self._git.run("rev-list", *options, stdin="".join(f"{sha}\n" for sha in tips))
        commits_by_checkpoint = defaultdict(list)
        for commit_text in output.decode(errors="replace").split("\0")[1:]:
            sha, _, message = commit_text.partition("\n")
            for checkpoint_id in _CHECKPOINT_TRAILER.findall(message):
                commits_by_checkpoint[checkpoint_id].append(sha)
        return commits_by_checkpoint

    def _hash_object(self, object_type: str, data: bytes | memoryview) -> str:
        digest = hashlib.new(self._repository.hash_algorithm, f"{object_type} {len(data)}\0".encode())
        digest.update(data)
        return digest.hexdigest()


@contextmanager
def open_checkpoints(directory: Path) -> Iterator[EntireCheckpoints]:
    """Yield the checkpoints of the repository that contains `directory`. Raise `Refusal` if git cannot read it.

    Extracted transcripts are not screened, so they are written to a private directory that is deleted on exit.
    """
    root, executable = find_repository_root(directory.resolve()), find_git()
    if root is None or executable is None:
        raise Refusal(f"{directory}: --entire needs git, and a git repository")
    try:
        repository = GitRepository(executable, root)
        if not repository.branches:
            raise Refusal(f"{directory}: has no commit yet")
        with (
            repository.open_isolated() as git,
            BlobReader(git) as blobs,
            TemporaryDirectory(prefix="runshelf-") as scratch_directory,
        ):
            yield EntireCheckpoints(git, blobs, repository, Path(scratch_directory))
    except GitError as error:
        raise Refusal(f"{directory}: git could not read the repository ({error})") from None


def _list_copies(blobs_by_path: dict[str, str], directory_prefix: str) -> list[_TranscriptCopy]:
    """Return the transcripts among `blobs_by_path`, whose paths on the branch start with `directory_prefix`."""
    blobs_by_directory: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    copies = []
    for path, blob in blobs_by_path.items():
        if match := _SESSION_FILE.fullmatch(directory_prefix + path):
            blobs_by_directory[match["checkpoint"].replace("/", ""), match["directory"]][match["name"]] = blob
        elif match := _TASK_FILE.fullmatch(directory_prefix + path):
            checkpoint_id = match["checkpoint"].replace("/", "")
            copies.append(
                _TranscriptCopy(checkpoint_id, match["directory"], None, (blob,), subagent_file=match["name"])
            )
    for (checkpoint_id, directory), blobs_by_name in blobs_by_directory.items():
        metadata_blob = blobs_by_name.pop("metadata.json", None)
        if chunk_blobs := tuple(blobs_by_name[name] for name in sorted(blobs_by_name)):
            copies.append(_TranscriptCopy(checkpoint_id, directory, metadata_blob, chunk_blobs))
    return copies


def _join_chunks(chunks: list[bytes]) -> bytes:
    """Return the transcript in `chunks`: parts of a JSON Lines log, or JSON objects that each have some `messages`."""
    with suppress(Refusal):
        if len(chunks) > 1 and "messages" in (document := as_object(parse_json(chunks[0]))):
            parts = [document, *(as_object(parse_json(chunk)) for chunk in chunks[1:])]
            messages = [message for part in parts for message in as_objects(part.get("messages"))]
            return serialize_json(document | {"messages": messages})
    return b"\n".join(chunks)


def _find_copy_error(copy: _TranscriptCopy) -> str | None:
    """Return why `copy` cannot be imported, as the end of a sentence, or None if it can."""
    if copy.size is None:
        return "is missing from the repository, as in a partial clone; import it from a clone made without --filter"
    try:
        check_log_size(copy.size)
    except Refusal as error:
        return f"has {copy.size:,} bytes: {error}"
    return None


def _make_session_entry(session_id: str, copies: list[_TranscriptCopy], commit_shas: tuple[str, ...]) -> SessionLogs:
    revision = compute_cache_key(sorted({copy.blobs for copy in copies}), commit_shas)
    return SessionLogs("", session_id, (copies[0].path,), revision=revision, commits=commit_shas)
