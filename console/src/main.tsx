import { render } from "preact";
import { signInFromAddress } from "./api/auth";
import { App } from "./app";
import { applyTheme } from "./lib/theme";
import "./styles/base.css";
import "./styles/controls.css";
import "./styles/layout.css";
import "./styles/overview.css";
import "./styles/chamber.css";
import "./styles/conversation.css";

applyTheme();
signInFromAddress();
addEventListener("hashchange", signInFromAddress);
render(<App />, document.getElementById("app") as HTMLElement);
