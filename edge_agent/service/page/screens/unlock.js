// The first screen, until the device has a token that the till takes.

import { failedWith } from "../till/http.js";
import { session } from "../till/session.js";
import { show, showBanner } from "../ui/screen.js";
import { tokenField } from "../ui/sign-in.js";
import { hint, submit } from "../ui/widgets.js";
import { say } from "../ui/words.js";

const RETRY_MS = 3000;

export async function unlock() {
  if (await resume()) return;
  const token = tokenField();
  await new Promise((unlocked) =>
    show({
      title: say("unlock.title"),
      look: "card",
      body: [hint(say("unlock.hint")), token.field],
      actions: [submit("unlock")],
      onSubmit: () => token.present().then(unlocked),
    }),
  );
}

/** Whether the stored token still serves. It waits for a till that does not answer. */
async function resume() {
  const token = session.storedToken;
  for (let told = false; token; told = true) {
    try {
      await session.present(token);
      return true;
    } catch (error) {
      if (failedWith(error, "bad_token", "signed_out")) break;
      if (!told) showBanner("doubt", "offline.title", "", say("offline.text"));
      await new Promise((wake) => setTimeout(wake, RETRY_MS));
    }
  }
  return false;
}
