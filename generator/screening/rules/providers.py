"""Keys and tokens with a provider's own format, mostly a prefix. docs/reference.md says which formats are confirmed."""

import re
from collections.abc import Iterator
from functools import partial

from ..masks import SecretMatch
from .base import WORD_START, Rule, search_before
from .values import is_generated, is_placeholder, is_word_sequence

_ALNUM = "[A-Za-z0-9]"
_WORD = r"\w"
_URL_SAFE = r"[\w-]"
_HEX = "[0-9a-f]"
_BASE64 = r"[\w+/=-]"
#: A final dot belongs to the sentence.
_DOTTED = r"(?:[\w-]|\.(?=[\w-]))"

#: Kind, prefixes, the character class of the body, and its minimum length. Providers lengthen their tokens, so there
#: is no maximum.
PREFIX_FORMATS = [
    ("1password-token", "ops_eyJ", _BASE64, 60),
    ("adobe-secret", "p8e-", _URL_SAFE, 32),
    ("age-key", "AGE-SECRET-KEY-1 AGE-SECRET-KEY-PQ-1", "[A-Z0-9]", 50),
    ("alibaba-key", "LTAI", _ALNUM, 12),
    ("anthropic-key", "sk-ant-", _URL_SAFE, 20),
    ("atlassian-token", "ATATT3 ATCTT3", _BASE64, 60),
    ("aws-access-key", "AKIA ASIA ABIA ACCA", "[A-Z0-9]", 16),
    ("aws-bedrock-key", "ABSKQmVkcm9j bedrock-api-key-", _BASE64, 60),
    ("brevo-key", "xkeysib- xsmtpsib-", _URL_SAFE, 64),
    ("buildkite-token", "bkua_ bkaa_ bkaj_ bkar_ bkct_ bkpt_ bkpat_ bkps_", _DOTTED, 30),
    ("cargo-token", "cio", _ALNUM, 32),
    ("circleci-token", "CCIPAT_ CCIPRJ_", _WORD, 40),
    ("clojars-token", "CLOJARS_", _ALNUM, 60),
    ("cloudflare-token", "cfk_ cfut_ cfat_", _URL_SAFE, 40),
    ("cloudflare-token", "v1.0-", r"[0-9a-f-]", 160),
    ("databricks-token", "dapi", _HEX, 32),
    ("digitalocean-token", "dop_v1_ doo_v1_ dor_v1_", _ALNUM, 40),
    ("discord-webhook", "discord.com/api/webhooks/ discordapp.com/api/webhooks/", r"[\w/-]", 60),
    ("docker-token", "dckr_pat_ dckr_oat_", _URL_SAFE, 15),
    ("doppler-token", "dp.ct. dp.pt. dp.st. dp.sa. dp.said. dp.scim. dp.audit.", _DOTTED, 40),
    ("duffel-token", "duffel_live_ duffel_test_", _BASE64, 40),
    ("dynatrace-token", "dt0s01. dt0s02. dt0s16. dt0c01.", _DOTTED, 80),
    ("easypost-key", "EZAK EZTK", _ALNUM, 50),
    ("figma-token", "figd_", _URL_SAFE, 36),
    ("flutterwave-key", "FLWSECK- FLWSECK_TEST-", _URL_SAFE, 12),
    ("fly-token", "fm2_ fo1_", _BASE64, 40),
    ("github-token", "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", _WORD, 20),
    ("gitlab-token", "glpat- glcbt- glptt- glrt- glrtr- gldt- gloas-", _DOTTED, 20),
    ("gitlab-token", "glft- glffct- glimt- glagent- glsoat- GR1348941", _DOTTED, 20),
    ("google-api-key", "AIza", _URL_SAFE, 30),
    ("google-oauth-secret", "GOCSPX-", _URL_SAFE, 24),
    ("google-oauth-token", "ya29. 1//0", _DOTTED, 40),
    ("grafana-token", "glsa_ glc_", _BASE64, 32),
    ("groq-key", "gsk_", _ALNUM, 40),
    ("harness-token", "pat. sat.", _DOTTED, 66),
    ("heroku-token", "HRKU-", _URL_SAFE, 36),
    ("huggingface-token", "hf_", _ALNUM, 30),
    ("intra42-secret", "s-s4t2ud- s-s4t2af-", _HEX, 64),
    ("langsmith-key", "lsv2_pt_ lsv2_sk_", _WORD, 32),
    ("linear-key", "lin_api_ lin_oauth_", _ALNUM, 32),
    ("mapbox-token", "sk.eyJ tk.eyJ", _DOTTED, 40),
    ("netlify-token", "nfp_ nfc_ nfo_ nfu_ nfb_", _ALNUM, 36),
    ("newrelic-key", "NRAK- NRII-", _URL_SAFE, 24),
    ("notion-token", "ntn_", _ALNUM, 40),
    ("npm-token", "npm_", _ALNUM, 30),
    ("octopus-key", "API-", "[A-Z0-9]", 26),
    ("openai-key", "sk-proj- sk-svcacct- sk-admin- sk-", _URL_SAFE, 20),
    ("openrouter-key", "sk-or-v1-", _ALNUM, 40),
    ("openshift-token", "sha256~", _URL_SAFE, 43),
    ("perplexity-key", "pplx-", _ALNUM, 40),
    ("planetscale-token", "pscale_tkn_ pscale_pw_ pscale_oauth_", _DOTTED, 32),
    ("posthog-key", "phx_ phs_ pha_ phr_", _ALNUM, 32),
    ("postman-key", "PMAK-", _URL_SAFE, 50),
    ("pulumi-token", "pul-", _HEX, 40),
    ("pypi-token", "pypi-", _URL_SAFE, 50),
    ("readme-key", "rdme_", _ALNUM, 70),
    ("replicate-token", "r8_", _ALNUM, 37),
    ("rubygems-key", "rubygems_", _ALNUM, 32),
    ("sendgrid-key", "SG.", _DOTTED, 60),
    ("sentry-token", "sntryu_ sntrys_ sntrya_ sntryi_ sntrym_", _BASE64, 40),
    ("settlemint-token", "sm_pat_ sm_aat_ sm_sat_", _ALNUM, 16),
    ("shippo-token", "shippo_live_ shippo_test_", _HEX, 40),
    ("shopify-token", "shpat_ shpca_ shppa_ shpss_", _ALNUM, 32),
    ("slack-token", "xoxb- xoxp- xapp- xoxa- xoxc- xoxe- xoxr- xoxs-", _URL_SAFE, 20),
    (
        "slack-webhook",
        "hooks.slack.com/services/ hooks.slack.com/workflows/ hooks.slack.com/triggers/",
        r"[\w/]",
        36,
    ),
    ("sonar-token", "squ_ sqp_ sqa_", _HEX, 40),
    ("sourcegraph-token", "sgp_", _WORD, 40),
    ("square-token", "sq0atp- sq0csp-", _URL_SAFE, 22),
    ("stripe-key", "sk_live_ sk_test_ rk_live_ rk_test_ sk_prod_ rk_prod_", _ALNUM, 16),
    ("supabase-key", "sbp_ sb_secret_", _URL_SAFE, 28),
    ("tailscale-key", "tskey-api- tskey-auth- tskey-client- tskey-scim- tskey-webhook-", _URL_SAFE, 20),
    ("tavily-key", "tvly-", _URL_SAFE, 28),
    ("teams-webhook", "webhook.office.com/webhookb2/ outlook.office.com/webhook/", r"[\w@/-]", 80),
    ("vault-token", "hvs. hvb. hvr.", _URL_SAFE, 24),
    ("vercel-token", "vcp_ vci_ vca_ vcr_ vck_", _ALNUM, 40),
    ("webhook-secret", "whsec_", _BASE64, 24),
    ("xai-key", "xai-", _ALNUM, 60),
]

#: Kind, the pattern before the infix, the infix, and the pattern after it.
INFIX_FORMATS = [
    ("entra-secret", r"[\w~.-]{3}[78]", "Q~", r"[\w~.-]{31,34}"),
    ("telegram-token", r"\d{8,12}", ":AA", r"[\w-]{30,}"),
    ("mailchimp-key", WORD_START + r"[0-9a-f]{32}", "-us", r"\d{1,2}\b"),
    ("terraform-token", r"[A-Za-z0-9]{14}", ".atlasv1.", r"[\w-]{50,}"),
]

#: Kind, prefixes, and the pattern of the body. These prefixes also start many words, so only the exact format counts.
EXACT_FORMATS = [
    ("1password-key", "A3-", r"[A-Z0-9]{6}-(?:[A-Z0-9]{11}|[A-Z0-9]{6}-[A-Z0-9]{5})(?:-[A-Z0-9]{5}){3}"),
    ("airtable-token", "pat", r"[A-Za-z0-9]{14}\.[0-9a-f]{64}"),
    ("lob-key", "live_ test_", r"[0-9a-f]{35}"),
    ("mailgun-key", "key-", r"[0-9a-f]{32}"),
    ("twilio-key", "SK", r"[0-9a-f]{32}"),
]


#: These prefixes start many words, so the body must look generated.
_AMBIGUOUS_PREFIXES = ("sk-", "cio")


def _build_prefix_rule(kind: str, prefixes: str, character_class: str, min_length: int) -> Rule:
    prefix = f"(?P<prefix>{'|'.join(map(re.escape, prefixes.split()))})"
    body = f"(?P<body>{character_class}{{{min_length},}}+)"
    # A truncated name ends with an ellipsis, and a truncated preview with the text.
    truncated_body = rf"(?P<truncated_body>{character_class}{{8,{min_length}}}+)(?=…|\Z)"
    pattern = rf"(?a){WORD_START}{prefix}(?:{body}|{truncated_body})"
    return Rule(prefixes.split(), pattern, partial(_classify_prefixed_token, kind))


def _classify_prefixed_token(kind: str, match: re.Match[str]) -> Iterator[SecretMatch]:
    body = match["body"] or match["truncated_body"]
    if is_placeholder(body) or is_word_sequence(body):
        return
    if match.string.endswith(("call_", "toolu_"), 0, match.start()):
        # The random part of a call's ID can start with any four letters.
        return
    if (match["truncated_body"] or match["prefix"] in _AMBIGUOUS_PREFIXES) and not is_generated(body, 8):
        return
    yield SecretMatch(*match.span(), kind, len(match["prefix"]))


def _build_infix_rule(kind: str, head_pattern: str, infix: str, tail_pattern: str) -> Rule:
    return Rule([infix], f"(?a){re.escape(infix)}{tail_pattern}", partial(_classify_infix_token, kind, head_pattern))


def _classify_infix_token(kind: str, head_pattern: str, match: re.Match[str]) -> Iterator[SecretMatch]:
    head = search_before(rf"(?a){head_pattern}\Z", match.string, match.start(), 40)
    if head and not is_placeholder(match[0]):
        yield SecretMatch(head.start(), match.end(), kind, 0)


def _build_exact_rule(kind: str, prefixes: str, body_pattern: str) -> Rule:
    pattern = rf"{WORD_START}(?<![_-])(?:{'|'.join(prefixes.split())}){body_pattern}(?!\w)"
    return Rule(prefixes.split(), pattern, partial(_classify_exact_token, kind))


def _classify_exact_token(kind: str, match: re.Match[str]) -> Iterator[SecretMatch]:
    if not is_placeholder(match[0]):
        yield SecretMatch(*match.span(), kind, 0)


RULES = [
    *(_build_prefix_rule(*token_format) for token_format in PREFIX_FORMATS),
    *(_build_infix_rule(*token_format) for token_format in INFIX_FORMATS),
    *(_build_exact_rule(*token_format) for token_format in EXACT_FORMATS),
]
