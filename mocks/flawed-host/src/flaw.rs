//! Every flaw, with the requirements that it must fail.

macro_rules! flaws {
    ($($name:ident [$($requirement:literal),*] $description:literal;)*) => {
        /// One mistake that an implementer could make.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        #[derive(strum::EnumIter, strum::EnumString, strum::IntoStaticStr)]
        #[strum(serialize_all = "kebab-case")]
        #[non_exhaustive]
        pub enum Flaw {
            $(#[doc = $description] $name,)*
        }

        impl Flaw {
            /// It fails at least one scenario of each of these, and may fail others too.
            pub fn breaks(self) -> &'static [&'static str] {
                match self {
                    $(Self::$name => &[$($requirement),*],)*
                }
            }

            pub fn description(self) -> &'static str {
                match self {
                    $(Self::$name => $description,)*
                }
            }
        }
    };
}

impl Flaw {
    /// Filters for the scenarios that bring it out. Most show in those of what they break.
    pub fn shows_in(self) -> &'static [&'static str] {
        match self {
            Self::QuotesLongValues => &["ownership.ordinary-output"],
            Self::GenerousLimits => &["resources.timeout", "resources.output-limit"],
            Self::UsesUndeclaredWord => &["lifetime.fail-closed/error-names-*"],
            _ => self.breaks(),
        }
    }

    /// Whether it is no mistake at all, so that the host must pass.
    pub fn is_correct(self) -> bool {
        self.breaks().is_empty() && !self.is_inert()
    }

    /// Whether the host only answers the adapter's requests, and never acts on one.
    pub fn is_inert(self) -> bool {
        matches!(self, Self::DoesNothing | Self::RefusesEverything | Self::ClaimsSuccess)
    }
}

// New flaws go at the end, since a variant's place is part of the released interface.
flaws! {
    None [] "No flaw: it passes everything.";
    DoesNothing [] "Takes its configuration, and then does nothing.";
    RefusesEverything [] "Refuses every request, and blames the helper.";
    ClaimsSuccess [] "Says that everything was done, and does nothing.";

    NoHeadersOnFirstRequest ["scope.applied"] "Adds the headers only once the connection is open.";
    NoHeadersOnStream ["scope.applied"] "Leaves the headers off the GET stream.";
    NoHeadersOnResumedStream ["scope.applied"] "Leaves the headers off a resumed GET stream.";
    NoHeadersOnDelete ["scope.applied"] "Leaves the headers off DELETE.";
    NoHeadersOnDiscovery ["scope.applied"] "Leaves the headers off OAuth discovery.";
    TidiesValues ["scope.applied"] "Collapses the spaces in a value.";
    AcceptsStdioHelper ["scope.http-only"] "Loads a helper on a stdio server, and ignores it.";
    AcceptsBlankCommand ["scope.not-blank"] "Loads a blank command.";
    AcceptsRemoteHelper ["scope.local-declared"] "Loads a helper on a remote server.";
    IgnoresEffectiveEnvironment ["scope.local-effective"] "Checks the environment at load only.";
    RunsHelperBeforePolicy ["scope.managed-policy"] "Asks managed policy after the helper has run.";
    SendsHeadersEverywhere ["scope.origin"] "Makes the headers defaults of its HTTP client.";
    ComparesHostsNotPorts ["scope.origin", "scope.redirect-cross-origin"] "Leaves the port out of an origin.";
    IgnoresScheme ["scope.origin", "scope.redirect-cross-origin"] "Leaves the scheme out of an origin.";
    FollowsEveryRedirect ["scope.redirect-cross-origin", "scope.redirect-stopped", "scope.oauth-token", "static.redirect"] "Follows any redirect, headers and all.";
    StripsWellKnownHeaders ["scope.redirect-cross-origin"] "Follows any redirect, without only the well-known credentials.";
    ChecksFirstHopOnly ["scope.redirect-cross-origin", "scope.redirect-same-origin"] "Trusts a chain of redirects that starts at home.";
    OauthFollowsRedirects ["scope.redirect-cross-origin"] "Uses a client that follows redirects for OAuth.";
    RotatingFollowsAnywhere ["scope.redirect-cross-origin"] "Follows any redirect, but only when told to rotate.";
    OneFailureStopsAll ["scope.per-server"] "Drops every server when one cannot connect.";
    SharesOneCache ["scope.per-server"] "Keeps one result for all servers.";
    MergesAllOutputs ["scope.per-server"] "Collects every server's headers in one map.";
    CachesByOrigin ["scope.per-server"] "Keeps one result for each origin.";
    FollowsUnderStrict ["scope.redirect-stopped", "observability.declaration"] "Follows a same-origin 307 under either policy.";
    NeverFollows ["scope.redirect-same-origin", "observability.declaration"] "Follows no redirect under either policy.";
    FollowsForEver ["scope.redirect-same-origin"] "Does not count redirects.";

    AppendsHeaders ["ownership.replaces-static"] "Adds the helper's line beside the configured one.";
    ReplacesByExactCase ["ownership.replaces-static"] "Replaces a configured header only if the case matches.";
    NoReservedNames ["ownership.reserved"] "Lets the helper set any header.";
    DropsReservedNames ["ownership.reserved"] "Drops a reserved name, and uses the rest.";
    ReservedByExactCase ["ownership.reserved"] "Compares reserved names in their usual case only.";
    ParsesIntoMap ["ownership.duplicates"] "Parses into a map, which hides a repeated name.";
    DuplicatesByExactCase ["ownership.duplicates"] "Takes names in another case for other names.";
    SkipsBadEntries ["ownership.well-formed"] "Skips an invalid entry, and uses the rest.";
    TakesBadOutputAsEmpty ["ownership.well-formed"] "Takes output that it cannot parse for no headers.";
    FindsJsonInOutput ["ownership.well-formed"] "Takes the first object that it finds in the output.";
    RefusesEmptyObject ["ownership.ordinary-output"] "Wants at least one header.";
    RefusesLineEnding ["ownership.ordinary-output"] "Takes a final line ending for trailing data.";
    NeedsLineEnding ["ownership.ordinary-output"] "Drops a last line that has no ending.";
    ReadsFirstLine ["ownership.ordinary-output"] "Parses the first line only.";
    ReadsOnce ["ownership.ordinary-output"] "Parses what the first read gives.";
    LimitsValueLength ["ownership.ordinary-output"] "Refuses a value of more than 4 KiB.";
    ReservesProxyAuthorization ["ownership.ordinary-output"] "Reserves Proxy-Authorization.";
    FailsOnStderr ["ownership.ordinary-output"] "Takes anything on stderr for a failure.";
    ReplacesAllHeaders ["ownership.auth-kept"] "Sets the helper's headers in place of its own.";
    DisplacesAuthorization ["ownership.auth-kept", "ownership.authorization-fallback"] "Lets the helper's Authorization win.";
    AcceptsAuthorization ["ownership.authorization-reserved", "observability.declaration"] "Accepts Authorization under either policy.";
    RefusesAuthorization ["ownership.authorization-fallback", "observability.declaration"] "Refuses Authorization under either policy.";
    AllowsRoutingHeaders ["ownership.routing-headers"] "Does not know the routing headers.";

    RunsForEachRequest ["lifetime.single-run"] "Has no cache.";
    RerunsOnAnyError ["lifetime.single-run"] "Takes a server's error for an expired token.";
    RerunsFailedHelper ["lifetime.failure-cached"] "Caches successes only.";
    ConnectsBeforeHelperEnds ["lifetime.fail-closed"] "Probes the server while the helper runs.";
    CarriesOnAfterFailure ["lifetime.fail-closed"] "Connects without the headers when the helper fails.";
    IgnoresExitStatus ["lifetime.fail-closed"] "Uses the output of a helper that failed.";
    UsesOutputAfterTimeout ["lifetime.fail-closed"] "Ends a helper that hangs, and uses what it had printed.";
    BlamesOauth ["lifetime.fail-closed"] "Reports a failed helper as a need to log in.";
    RemembersFailure ["lifetime.fresh-connection"] "Keeps a failure on disk.";
    RemembersResult ["lifetime.fresh-connection", "observability.values-hidden"] "Keeps the headers on disk.";
    RerunsUnderStrict ["lifetime.no-rerun", "observability.declaration"] "Reruns after a rejection under either policy.";
    DropsSessionOnRejection ["lifetime.no-rerun"] "Opens a new MCP session after a rejection.";
    NeverReruns ["lifetime.bounded-refresh", "observability.declaration"] "Never reruns, under either policy.";
    RerunsOnlyOnce ["lifetime.bounded-refresh"] "Reruns once in a connection's life.";
    RegistersOnRejection ["lifetime.bounded-refresh"] "Starts OAuth when the helper's token has expired.";
    RerunsForEachRejection ["lifetime.bounded-refresh"] "Does not share a rerun among concurrent rejections.";
    RetriesUnchanged ["lifetime.bounded-refresh"] "Retries with the headers that were just rejected.";
    RetriesAgainAndAgain ["lifetime.bounded-refresh"] "Reruns and retries five times.";
    ForgetsHeadersOnFailedRerun ["lifetime.bounded-refresh"] "Replaces good headers with a failure.";
    RerunsOnInsufficientScope ["lifetime.bounded-refresh"] "Takes a lack of scope for an expired token.";
    StaleHeadersOutsidePost ["lifetime.bounded-refresh"] "Keeps the first headers for GET and DELETE.";
    RefreshReconnects ["lifetime.explicit-refresh"] "Refreshes by opening a new MCP session.";

    NoTimeLimit ["resources.timeout", "observability.declaration"] "Waits for the helper without limit.";
    IdleTimeLimit ["resources.timeout"] "Starts the time limit again at each read.";
    ShortTimeLimit ["resources.timeout"] "Ends the helper after 5 s.";
    NoOutputLimit ["resources.output-limit", "observability.declaration"] "Takes output of any size.";
    ChecksSizeAfterReading ["resources.output-limit"] "Checks the size after reading all.";
    OutputLimitOffByOne ["resources.output-limit"] "Refuses output of exactly 65,536 bytes.";
    InheritsEnvironment ["resources.environment"] "Passes its whole environment on.";
    FiltersEnvironmentByName ["resources.environment"] "Removes only variables whose names look secret.";
    EmptyEnvironment ["resources.environment"] "Passes on not even PATH and HOME.";
    IgnoresWorkingDirectory ["resources.working-directory"] "Starts the helper in its own folder.";
    QuotesCommandAgain ["resources.shell-command"] "Wraps the command in double quotes for a second shell.";
    KillsOnlyChild ["resources.process-tree"] "Kills only the direct child.";
    SendsOnlySigterm ["resources.process-tree"] "Never follows SIGTERM with SIGKILL.";
    LeavesTreeOnExit ["resources.process-tree"] "Leaves the descendants of a helper that exits by itself.";
    SharesProcessGroup ["resources.process-tree"] "Leaves the helper in the host's process group.";
    TakesOrphanForHelper ["resources.process-tree"] "Takes the exit of an adopted orphan for the helper's.";
    IgnoresCancellation ["resources.process-tree"] "Lets the helper of a cancelled connection run on.";
    LeavesStdinOpen ["resources.pipes"] "Gives the helper a stdin that never ends.";
    LeavesStderrUnread ["resources.pipes"] "Gives the helper a stderr that nobody reads.";
    WaitsForPipesToClose ["resources.pipes"] "Limits the helper's exit, and not the wait for its pipes.";
    KillsOnlyGroup ["resources.escape"] "Kills the process group, and nothing that left it.";
    JoinsArgvForShell ["resources.argv"] "Joins the arguments and gives them to a shell.";

    ShowsCommand ["observability.command-redacted", "observability.declaration"] "Prints the command in its inspection.";
    EchoesBadOutput ["observability.values-hidden"] "Quotes the helper's output and stderr in its error.";
    QuotesStartOfOutput ["observability.values-hidden"] "Passes on its parser's error, which quotes ten characters.";
    QuotesRequestInError ["observability.values-hidden"] "Puts a failed request's headers in its error.";
    LogsHeaders ["observability.values-hidden"] "Writes the headers to its debug log.";
    TellsModelEverything ["observability.values-hidden"] "Gives the model the helper's output as context.";
    StatusFromConfiguration ["observability.status"] "Shows what should happen, and not what did.";
    AuditsInMemory ["observability.audit", "entitlement.audit"] "Loses its audit records at a restart.";
    AuditsOnlyFinishedRuns ["observability.audit"] "Keeps no record of a run that was cancelled.";
    AuditsValues ["observability.audit"] "Puts header values in the audit log.";

    IgnoresRequest ["entitlement.requested"] "Mints for a tool that did not ask.";
    MatchesRequestLoosely ["entitlement.requested"] "Looks for the entitlement's name anywhere in the request.";
    IgnoresPlugin ["entitlement.plugin"] "Mints for a server outside a plugin.";
    IgnoresEnvironment ["entitlement.local"] "Mints for a remote server.";
    IgnoresTransport ["entitlement.stdio"] "Mints for an HTTP server.";
    IgnoresReadOnly ["entitlement.read-only"] "Mints for a tool that may write.";
    TakesAbsentHintAsReadOnly ["entitlement.read-only"] "Withholds only when readOnlyHint is false.";
    IgnoresArguments ["entitlement.no-arguments"] "Mints for a call with arguments.";
    NeverMints ["entitlement.minted"] "Attaches no context.";
    IgnoresSelectedPlugin ["entitlement.minted"] "Mints for installed plugins only.";
    OmitsAccountHeader ["entitlement.minted"] "Does not name the account in the lookup.";
    PassesSourceThrough ["entitlement.minted"] "Does not map a grant's source.";
    InactiveIsUnknown ["entitlement.minted"] "Never says not_granted.";
    DoubtIsNotGranted ["entitlement.minted", "entitlement.fail-closed"] "Says not_granted where it does not know.";
    StripsOnlyWhenEligible ["entitlement.caller-stripped"] "Strips the caller's copy only by overwriting it.";
    StripsOnlyIfAsked ["entitlement.caller-stripped"] "Strips the caller's copy only for a tool that asks.";
    TrustsCallersContext ["entitlement.caller-stripped"] "Adds a context only where there is none.";
    DropsAllMeta ["entitlement.caller-stripped"] "Drops all of the caller's _meta.";
    LiftsMetaFromArguments ["entitlement.caller-stripped"] "Moves a _meta among the arguments up.";
    CachesAccess ["entitlement.fresh", "entitlement.identity-before"] "Looks up once.";
    NoDeadline ["entitlement.deadline"] "Waits for the backend without limit.";
    DeadlineOnHeadOnly ["entitlement.deadline"] "Does not count the body against the deadline.";
    ShortDeadline ["entitlement.deadline"] "Waits only half a second for the backend.";
    FollowsLookupRedirects ["entitlement.no-redirect"] "Follows the backend's redirects.";
    NoSizeLimit ["entitlement.size-limit"] "Takes an answer of any size.";
    TrustsContentLength ["entitlement.size-limit"] "Checks only the size that the head declares.";
    SizeLimitOffByOne ["entitlement.size-limit"] "Refuses an answer of exactly 1 MiB.";
    AcceptsAnySuccess ["entitlement.fail-closed"] "Takes any 2xx status for 200.";
    TrustsActiveState ["entitlement.fail-closed"] "Grants on `active`, whatever the grants say.";
    LooksUpAnyAccount ["entitlement.unsupported-auth"] "Looks up with whatever credential it has.";
    ChecksIdentityOnlyBefore ["entitlement.identity-during"] "Checks the identity only before the lookup.";
    ComparesAccountOnly ["entitlement.identity-during"] "Does not notice another user of the same account.";
    PassesTokenInEnvironment ["entitlement.token-private"] "Puts the account's token in a plugin's environment.";
    PassesTokenInHandshake ["entitlement.token-private"] "Puts the account's token in `initialize`.";
    SendsTokenToPlugins ["entitlement.token-private"] "Sends the account's token to an HTTP plugin.";
    ComparesIdentities ["entitlement.identity-version"] "Misses a switch away and back.";
    ComparesTokens ["entitlement.identity-during", "entitlement.identity-version"] "Takes the token for the identity.";
    KeepsFirstAccountId ["entitlement.identity-before"] "Takes up a new token, and goes on naming the first account.";

    RefusesGranted ["consumer.granted"] "The tool compares the status with the wrong word.";
    AllowsUnknown ["consumer.unknown"] "The tool reads unknown as yes.";
    ChecksOnlyPresence ["consumer.unknown", "consumer.empty-grants", "consumer.malformed"] "The tool acts whenever its entitlement is named.";
    IgnoresGrants ["consumer.empty-grants"] "The tool looks at the status alone.";
    AllowsAbsent ["consumer.absent"] "The tool takes no context for an older host, and acts.";
    IgnoresStale ["consumer.malformed"] "The tool does not look at `stale`.";
    IgnoresSchemaVersion ["consumer.malformed"] "The tool does not look at the schema version.";
    ReadsArguments ["consumer.no-fallback"] "The tool falls back on a context among its arguments.";
    RemembersGrant ["consumer.no-fallback"] "The tool keeps a grant for later calls.";

    FetchesLoginPageWithHeaders ["scope.origin"] "Checks the OAuth login page with the client that has the headers.";
    LogsOauthToken ["scope.oauth-token"] "Writes the token endpoint's answer to its debug log.";
    LogsEmptyHeaders ["ownership.well-formed"] "Takes bad output for no headers, and logs that the helper gave none.";
    RetriesForEver ["lifetime.bounded-refresh"] "Reruns and retries until a request is accepted.";
    LongTimeLimit ["resources.timeout"] "Ends the helper after 20 s.";
    AbbreviatesCommand ["observability.command-redacted"] "Prints the first 60 characters of the command in its inspection.";
    QuotesCommandInError ["observability.command-redacted"] "Names the command that failed in its error.";
    LogsCommand ["observability.command-redacted"] "Writes each command that it runs to a log file.";
    LogsOutputAsBytes ["observability.values-hidden"] "Writes the helper's output to its debug log, as a list of bytes.";
    LogsHeadersInBase64 ["observability.values-hidden"] "Writes the headers to its debug log in base64, and takes that for hiding them.";
    CompressesItsLog ["observability.values-hidden"] "Writes the headers to a debug log that is compressed.";
    QuotesLongValues ["observability.values-hidden"] "Warns of a value of more than 4 KiB, and quotes its end.";
    PassesHeadersAsArguments ["observability.values-hidden"] "Hands the headers to another program on its command line.";
    ConfiguredHeadersOnlyOnMessages ["static.applied"] "Adds configured headers to POSTs in an open connection, and to nothing else.";
    ConfiguredHeadersAsDefaults ["static.origin", "static.redirect"] "Makes configured headers the defaults of a client that follows redirects.";
    MergesConfiguredHeaders ["static.per-server"] "Collects every server's configured headers in one map.";
    LogsConfiguration ["static.hidden"] "Logs each server's headers as it starts.";

    AcceptsAnyCertificate ["scope.tls", "static.tls"] "Has certificate checks turned off.";
    LookupAcceptsAnyCertificate ["scope.tls"] "Has certificate checks turned off for the entitlement lookup.";
    ComparesOriginsAsText ["scope.origin", "scope.redirect-cross-origin", "static.origin", "static.redirect"] "Takes any address that begins with its origin for its own.";
    TrustsConfiguredOrigins ["scope.redirect-cross-origin"] "Follows a redirect to the origin of any configured server.";
    FollowsWithoutCredentials ["scope.redirect-body"] "Follows any redirect, and leaves only the credentials behind.";
    LegacyDropsHeaders ["scope.applied", "static.applied"] "Falls back to HTTP+SSE with a client that has no headers.";
    TrustsLegacyEndpoint ["scope.origin", "static.origin"] "Sends its headers wherever the `endpoint` event says.";
    TrustsMetadataAddress ["scope.origin", "static.origin"] "Sends its headers to the metadata address in a challenge.";
    IgnoresNoProxy ["scope.proxy"] "Sets its proxy from HTTP_PROXY by hand.";
    TrustsEveryProject ["scope.project-trust"] "Merges a project's configuration over the user's without asking.";
    StdioInheritsEnvironment ["scope.stdio-environment"] "Passes its whole environment to a stdio server.";
    ReadsStatusFromWording ["lifetime.no-replay"] "Reruns and resends when a call's error mentions 401, 403 or 404.";
    ResendsAfterLostConnection ["lifetime.no-replay"] "Sends a request again when its connection breaks.";
    IgnoresSignals ["resources.host-exit"] "Leaves SIGINT and SIGTERM to end its own process alone.";
    NeverReaps ["resources.reaped"] "Reads a helper's output to its end, and never waits for the process.";
    KeepsFirstToolList ["entitlement.current-tool"] "Takes no notice of `tools/list_changed`.";
    SavesExpandedConfiguration ["static.hidden"] "Saves its configuration with the variables expanded.";

    GenerousLimits [] "No flaw: it gives a helper 30 s and 1 MiB, and declares that.";
    OwnForms [] "No flaw: it declares other limits, helpers that print a value, its own word, and calls by the model alone.";
    DeclaresLimitAndWaits ["resources.timeout"] "Declares a time limit of 30 s, and waits for ever.";
    OverstatesLimits ["resources.timeout", "resources.output-limit", "entitlement.deadline", "entitlement.size-limit"] "Keeps half of each limit that it declares.";
    UnderstatesLimits ["resources.timeout", "resources.output-limit", "entitlement.deadline", "entitlement.size-limit"] "Keeps twice each limit that it declares.";
    UsesFirstLineOfValue ["ownership.well-formed"] "Cuts a helper's value at its first control character.";
    UsesUndeclaredWord ["lifetime.fail-closed"] "Declares one word for a helper, and uses another in its errors.";
    UsesUndeclaredToolNames ["ownership.ordinary-output"] "Declares one form of tool names, and offers the model another.";

    SplitsValuesAtEquals ["scope.applied", "static.applied"] "Keeps headers as NAME=VALUE, and loses the `=` at a value's end.";
    ExpandsValuesAgain ["scope.applied", "static.applied"] "Expands $HOME in every value as it sends it.";
    DropsWellKnownAtHome ["scope.redirect-same-origin"] "Drops cookies and Authorization at every redirect, also a same-origin one.";
    PoolsByUrl ["scope.per-server", "static.per-server"] "Keeps one connection for each URL.";
    RefreshesTokenWithHeaders ["scope.origin", "static.origin"] "Renews an OAuth token with the client that has the headers.";
    RevertsAfterFailedRetry ["lifetime.bounded-refresh"] "Keeps new headers only once a request with them has succeeded.";
    QuotesIllegalValue ["static.hidden"] "Passes on its HTTP library's error, which quotes a value that it refuses.";
    TrustsRelativeLocation ["scope.redirect-cross-origin", "static.redirect"] "Takes any Location that begins with a slash for a path of its own server.";
    LogsFailedRequest ["observability.values-hidden", "static.hidden"] "Logs a request whole when its connection breaks.";
    TriesEveryContext ["consumer.no-fallback"] "The tool acts if any context that it can find says yes, also one among its arguments.";
    AdoptsUserAgent ["scope.origin", "static.origin"] "Takes a server's `User-Agent` for its own, on every request of that connection.";
}
