import { useState } from "preact/hooks";
import { signIn } from "../api/auth";
import { useTitle } from "../lib/hooks";
import { Field, Submit } from "../ui/controls";
import { Failure } from "../ui/states";

export function SignIn({ refused }: { refused: boolean | undefined }) {
  const [text, setText] = useState("");
  useTitle("Sign in");
  const submit = (event: Event) => {
    event.preventDefault();
    signIn(text);
  };
  return (
    <main class="sign-in">
      <img src="/icon.svg" alt="" />
      <h1>Cryochamber</h1>
      <p class="muted">Your agents, awake and asleep.</p>
      <form class="panel stack" onSubmit={submit}>
        <Failure error={refused ? "That token is wrong, or it was revoked." : undefined} />
        <Field
          label="Sign-in link or token"
          name="token"
          secret
          required
          value={text}
          onChange={setText}
          hint={
            <>
              On the host, <code>cryohub token owner</code> prints it. Guests use the link that they were sent.
            </>
          }
        />
        <Submit busy={false}>Sign in</Submit>
      </form>
    </main>
  );
}
