// A small MCP host on the official TypeScript SDK, with configured headers and OAuth.
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";

// Nothing listens here: whoever plays the browser hands the redirect back.
const REDIRECT = "http://127.0.0.1:8765/callback";

/** What the SDK needs kept during and after a login. It stays in memory. */
class Login {
  redirectUrl = REDIRECT;
  clientMetadata = { redirect_uris: [REDIRECT], token_endpoint_auth_method: "none" };
  #kept = {};
  clientInformation = () => this.#kept.client;
  saveClientInformation = (client) => void (this.#kept.client = client);
  discoveryState = () => this.#kept.discovery;
  saveDiscoveryState = (discovery) => void (this.#kept.discovery = discovery);
  codeVerifier = () => this.#kept.verifier;
  saveCodeVerifier = (verifier) => void (this.#kept.verifier = verifier);
  tokens = () => this.#kept.tokens;
  saveTokens = (tokens) => void (this.#kept.tokens = tokens);
  redirectToAuthorization = (url) => void (this.authorizationUrl = url);
}

export class Server {
  #url;
  #headers;
  #login;
  #client;
  #transport;

  constructor(url, headers) {
    this.#url = new URL(url);
    this.#headers = headers;
  }

  async connect() {
    await this.close();
    const options = { requestInit: { headers: this.#headers }, authProvider: this.#login };
    this.#transport = new StreamableHTTPClientTransport(this.#url, options);
    const client = new Client({ name: "node-example", version: "1" });
    await client.connect(this.#transport);
    this.#client = client;
  }

  /** `browse` takes the authorization URL, and returns the URL that it redirected to. */
  async logIn(browse) {
    this.#login = new Login();
    try {
      await this.connect();
    } catch (error) {
      if (!(error instanceof UnauthorizedError)) throw error;
      const redirect = await browse(this.#login.authorizationUrl);
      await this.#transport.finishAuth(redirect.searchParams);
    }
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
    await this.#transport.terminateSession().catch(() => {});
    await client.close();
  }
}
