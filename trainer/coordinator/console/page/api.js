// Calls to the hub. The token lasts as long as the tab.

export class SignedOut extends Error {}

export const token = {
  get: () => sessionStorage.getItem("token") ?? "",
  /** @param {string} value */
  set: (value) => sessionStorage.setItem("token", value),
};

/** A body makes it a POST. @type {(path: string, body?: object) => Promise<any>} */
export async function call(path, body) {
  const response = await fetch(`v1/${path}`, {
    method: body ? "POST" : "GET",
    headers: { authorization: `Bearer ${encodeURIComponent(token.get())}` },
    body: body instanceof Blob ? body : JSON.stringify(body),
    signal: AbortSignal.timeout(body ? 300_000 : 30_000),
  }).catch(() => {
    throw new Error("the hub does not answer");
  });
  if (response.status === 401) throw new SignedOut("the token is not valid");
  const answer = await response.json().catch(() => ({ detail: "the hub has met an error" }));
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}
