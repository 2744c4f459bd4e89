// A small MCP host on the official TypeScript SDK, with configured headers and OAuth.
import { randomUUID } from "node:crypto";
import { isFirstLine, sdk } from "./sdk.js";

// Nothing listens here: whoever plays the browser hands the redirect back.
const REDIRECT = "http://127.0.0.1:8765/callback";

/** What the SDK needs kept during and after a login. `stored` stands for the application's store. */
class Login {
  redirectUrl = REDIRECT;
  clientMetadata = {
    client_name: "node-example",
    redirect_uris: [REDIRECT],
    grant_types: ["authorization_code", "refresh_token"],
    token_endpoint_auth_method: "client_secret_post",
  };

  constructor(stored) {
    const passing = {};
    this.clientInformation = () => stored.client;
    this.saveClientInformation = (client) => void (stored.client = client);
    this.tokens = () => stored.tokens;
    this.saveTokens = (tokens) => void (stored.tokens = tokens);
    this.codeVerifier = () => passing.verifier;
    this.saveCodeVerifier = (verifier) => void (passing.verifier = verifier);
    this.invalidateCredentials = (scope) => {
      for (const kept of [stored, passing]) {
        for (const key of Object.keys(kept)) if (scope === "all" || scope === key) delete kept[key];
      }
    };
    // From 2.0 on, the SDK asks for this, to check the issuer when the user comes back.
    if (!isFirstLine) {
      this.discoveryState = () => passing.discovery;
      this.saveDiscoveryState = (discovery) => void (passing.discovery = discovery);
    }
  }

  state = () => (this.lastState = randomUUID());
  redirectToAuthorization = (url) => void (this.page = url);
}

export class Server {
  #settings;
  #stored;
  #login;
  #client;
  #transport;

  /** `settings` has `url` and `headers`, and may have `isLegacy`, a registered `client` and the credentials of a `machine`. */
  constructor(settings) {
    this.#settings = settings;
  }

  async connect() {
    await this.close();
    const { url, headers, isLegacy } = this.#settings;
    const Transport = isLegacy ? sdk.SSEClientTransport : sdk.StreamableHTTPClientTransport;
    this.#transport = new Transport(new URL(url), { requestInit: { headers }, authProvider: this.#login });
    const client = new sdk.Client({ name: "node-example", version: "1" });
    await client.connect(this.#transport);
    this.#client = client;
    await client.listTools();
  }

  /** `browse` takes the login page's URL, and returns the URL that it redirected to. */
  async logIn(browse) {
    this.#stored ??= { client: this.#settings.client };
    this.#login ??= this.#newLogin();
    this.#login.page = undefined;
    try {
      return await this.connect();
    } catch (error) {
      if (!this.#login.page) throw error;
    }
    const answer = (await browse(this.#login.page)).searchParams;
    // The SDK leaves this check to its host.
    if (answer.get("state") !== this.#login.lastState) throw new Error("the answer is for another login");
    await this.#transport.finishAuth(answer.get("code"), answer.get("iss") ?? undefined);
  }

  async call(name, args) {
    if (!this.#client) throw new Error("not connected");
    return this.#client.callTool({ name, arguments: args });
  }

  async close() {
    const client = this.#client;
    this.#client = undefined;
    if (!client) return;
    // The connection ends whether or not the server hears of it.
    await this.#transport.terminateSession?.().catch(() => {});
    await client.close();
  }

  /** Forgets all but what is stored. */
  async restart() {
    await this.close();
    this.#login &&= this.#newLogin();
  }

  #newLogin() {
    const { machine } = this.#settings;
    return machine ? new sdk.ClientCredentialsProvider(machine) : new Login(this.#stored);
  }
}
