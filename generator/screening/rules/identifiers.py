"""Patterns for strings that are generated but not secret: digests, content identifiers and the IDs of API objects."""

import re

from .base import compile_regex, search_before
from .values import split_words

#: The prefixes of the IDs of messages, calls, responses, sessions and events, on which links, threads and later imports
#: depend, and of other API objects and publishable keys.
_ID_PREFIXES = """
    toolu srvtoolu mcptoolu tooluse call fc ctc ws rs resp msg msgbatch req ses session prt evt per chatcmpl cmpl gen
    container file thread run step asst agent task turn item env
    u user org team prj proj dpl acct cus sub price prod pk_live pk_test phc
"""
#: A ULID, in either case. A truncated one has more than its time.
_ULID = r"0[0-9A-HJKMNP-TV-Z]{25} | 01[0-9A-HJKMNP-TV-Z]{12,23} | 01[0-9a-hjkmnp-tv-z]{24}"
_GITHUB_NODE_ID = r"[A-Z]{1,6}_[kl][gwA][DHT][OP][\w-]{6,60} | MD[A-Za-z0-9]{0,2}[6O][A-Za-z0-9]{8,40}"
_BASE58 = "[1-9A-HJ-NP-Za-km-z]"
#: The address of an account of Solana or Ethereum. Its secret key is longer.
ETHEREUM_ADDRESS = "0x[0-9a-fA-F]{40}"
ACCOUNT_ADDRESS = f"{_BASE58}{{32,44}}|{ETHEREUM_ADDRESS}"
#: IPFS content IDs (versions 0 and 1), IPNS names, libp2p peer IDs, `did:key` and `did:plc` IDs, and the public
#: addresses of age, Nostr, Bitcoin and Ethereum. With a long fixed prefix, a truncated ID is recognized too. The last
#: is the hash before a package's name in the Nix store.
_CONTENT_ID = rf"""
    Qm{_BASE58}{{44}} | ba[fg][a-z2-7]{{48,110}} | k(?:51|2k4)[a-z0-9]{{50,62}} | (?:12D3KooW|z6Mk){_BASE58}{{44}}
  | (?<=did:plc:)[a-z2-7]{{24}} | (?:age|npub|note|bc)1[02-9ac-hj-np-z]{{38,60}} | {ETHEREUM_ADDRESS}
  | (?:k51qzi5uqu5d|bafybei|bafkrei)[a-z0-9]{{8,50}} | [0-9a-df-np-sv-z]{{32}}(?=-[A-Za-z])
"""
#: The OAuth client IDs of Google and GitHub and the site keys of Turnstile, which every login page shows.
_LOGIN_CLIENT_ID = r"\d{11,13}-[a-z0-9]{16,32} | [IO]v23li[A-Za-z0-9]{14} | 0x4AAAAAA[\w-]{15}(?![\w-])"
#: A decimal number of 12 digits or more in base64, as Google's services write their IDs.
_ENCODED_NUMBER = r"(?:[MNO][DTjz][AEIMQUYcgk4][w-z0-5u]){4,8}"
#: OpenCode's IDs have a type, a time in hexadecimal and a random part.
_OPENCODE_ID = r"[a-z]{3,8}_[0-9a-f]{9}00[0-9a-f][A-Za-z0-9]{14}"
PUBLIC_ID = rf"""(?x)
    (?: (?<![A-Za-z0-9]) | (?<=^[nrt]) | (?<=[a-z])(?=01[0-9A-Z]{{24}}) ) (?:
        (?:{"|".join(_ID_PREFIXES.split())}) [_-] (?:(?:bdrk|vrtx|tool|\d{{1,13}})[_-])?
            (?: (?<=tooluse_)[\w-]{{22}} | [A-Za-z0-9]{{16,64}} )
      | {_ULID} | {_GITHUB_NODE_ID} | {_CONTENT_ID} | {_LOGIN_CLIENT_ID} | {_ENCODED_NUMBER} | {_OPENCODE_ID}
    ) (?![A-Za-z0-9]|\+(?![A-Z]{{2,3}}\+))
"""
#: Between separators: a UUID, a hexadecimal digest, or a timestamp as file names spell it. One letter can precede a
#: digest: that of an escape (`\n`), of a version (`v`) or of `git describe` (`g`).
DIGEST_OR_TIMESTAMP = r"""(?x)
    # This lookahead rejects most positions at once.
    (?=[0-9a-fA-F]{4}|0x|17h) (?:
        (?: (?<![A-Za-z0-9]) | (?<=^[nrtvg]) | (?<=\b0x) ) (?:
            (?i: [0-9a-f]{8} (?:-[0-9a-f]{4}){3} -[0-9a-f]{12} ) | (?:0x)? (?: [0-9a-f]{7,} | [0-9A-F]{8,} )
          | \d{4}-?\d\d-?\d\dT[\d-]{4,14}Z?
        ) (?![A-Za-z0-9])
        # These are also recognized when a word is glued to them, as in a mangled Rust symbol.
      | [0-9a-f]{8} (?:-[0-9a-f]{4}){3} -[0-9a-f]{12} | (?:17h)? [0-9a-f]{16,}
        # A truncated UUID.
      | [0-9a-f]{8} (?:-[0-9a-f]{4}){0,3} -[0-9a-f]{0,11}\Z
    )
"""
#: The first characters of PNG, JPEG, GIF and WebP files in base64.
IMAGE_PREFIXES = ("iVBORw0KGgo", "/9j/", "R0lGOD", "UklGR")

#: The name of the value that follows, with the quotes and the operator after it.
_PRECEDING_NAME = r"""(?x)
    (?P<name> (?i:(?:session|secret|token|auth)\ )? [A-Za-z][\w.-]{0,60}+ ) [\\"'`*\]]{0,8}
    \ {0,20} (?: (?P<operator>[:=]=?) | %3[AD] | (?<=\ )is\  | \  ) [\\"'`*\[(\ ]{0,20} \Z
"""
#: The name of the variable whose default follows: `NAME ?? "`, `${NAME:-`, `getenv("NAME", "` or `NAME: a().default("`.
_DEFAULTED_NAME = r"""(?x)
    (?P<call>(?:getenv|get)\(["'])? \b(?P<name>[A-Za-z]\w{0,60}+)
    (?(call) ["'],\ ? | (?: \ (?:\|\||\?\?|or)\  | :- | :\ [\w.()]{1,40}\.default\( ) ) ["']? \Z
"""
#: The last words of names whose values are public.
_PUBLIC_NOUNS = frozenset(
    """
    id ids uid uuid guid ulid cid kid keyid oid sha md digest hash sum checksum integrity etag fingerprint thumbprint
    commit revision cursor slug boundary
    """.split()  # noqa: SIM905
)
#: The last two words of other such names.
_PUBLIC_PHRASES = frozenset({"created by", "updated by"})
#: The ID of a web session, or of a Vault secret, is a credential.
_CREDENTIAL_ID_QUALIFIERS = frozenset({"session", "sess", "secret", "token", "auth"})


def is_public_id(value: str) -> bool:
    """Return whether all of `value` is one identifier of a known public format."""
    return bool(compile_regex(PUBLIC_ID).fullmatch(value))


def get_preceding_name(text: str, offset: int) -> re.Match[str] | None:
    """Return the match whose groups `name` and `operator` precede the value at `offset` of `text`, or None."""
    return search_before(_PRECEDING_NAME, text, offset, 80)


def has_public_name(text: str, offset: int) -> bool:
    """Return whether the value at `offset` of `text` is named as an identifier or a digest, as in `"nodeId": "`."""
    match = search_before(_DEFAULTED_NAME, text, offset, 100) or get_preceding_name(text, offset)
    return match is not None and is_public_name(match["name"])


def is_public_name(name: str) -> bool:
    """Return whether `name` denotes an identifier or a digest."""
    words = split_words(name)
    if " ".join(words[-2:]) in _PUBLIC_PHRASES:
        return True
    return bool(words) and words[-1] in _PUBLIC_NOUNS and _CREDENTIAL_ID_QUALIFIERS.isdisjoint(words[-2:-1])
