"""Whose a bearer token is: a device's, or that of a member of staff who has signed in."""

from starlette.datastructures import Headers

from edge_agent.service.failures import Code, Refusal
from edge_agent.service.staff import TOKEN_PREFIX, SignIns
from edge_agent.service.tokens import Caller, Rank, Tokens, digest_of


class Callers:
    def __init__(self, tokens: Tokens, sign_ins: SignIns):
        self.tokens, self.sign_ins = tokens, sign_ins

    def find(self, token: str) -> Caller | None:
        if not token.startswith(TOKEN_PREFIX):
            return self.tokens.caller(digest_of(token.encode()))
        signed_in = self.sign_ins.find(token)
        if signed_in and (device := self.tokens.caller(signed_in.device)):
            return Caller(Rank(signed_in.role), signed_in.name, device)
        return None


def bearer(headers: Headers) -> str:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def unknown(token: str) -> Refusal:
    if token.startswith(TOKEN_PREFIX):
        return Refusal(401, Code.SIGNED_OUT, "the sign-in has ended; sign in again")
    return Refusal(401, Code.BAD_TOKEN, "send a valid token, as Authorization: Bearer TOKEN")
