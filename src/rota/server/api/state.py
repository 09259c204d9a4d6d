"""What the server builds around the engine, once, for both the private socket and the TCP port."""

from rota.core.actors import Actor
from rota.engine.app import Engine
from rota.engine.model_tests import Connector
from rota.engine.settings import Configurer
from rota.engine.tasks import Steward
from rota.engine.workflows import Author
from rota.server.auth.authenticator import Doorkeeper
from rota.server.auth.certificate import Certificate
from rota.server.auth.passkeys import Passkeys
from rota.server.views.context import ViewContext


class ServerState:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.doorkeeper = Doorkeeper(engine.store, engine.clock)
        self.passkeys = Passkeys(engine.store, engine.clock, self.doorkeeper)
        self.certificate = Certificate()
        self.local_console: str | None = None  # Its base URL on this computer, while it is being served.
        self.console_trouble: str | None = None
        self.views = ViewContext(
            paths=engine.paths,
            now=engine.clock.now,
            store=engine.store,
            catalog=engine.catalog,
            briefer=engine.briefer,
            scheduler=engine.scheduler,
            sources=engine.sources,
            services=engine.services,
            fleet=engine.fleet,
            treasury=engine.treasury,
            logs=engine.logs,
            drafts=engine.drafts,
            daemon=engine,
            port=self,
            terminals=engine.spawner.terminals,
            absent_fields=engine.watcher.absent_fields,
            quarantined=engine.asides.waiting,
            devices=self.doorkeeper.holders,
        )

    @property
    def certificate_trouble(self) -> str | None:
        return self.certificate.trouble

    def author(self, actor: Actor) -> Author:
        engine = self.engine
        return Author(
            paths=engine.paths,
            store=engine.store,
            catalog=engine.catalog,
            dispatcher=engine.dispatcher,
            editing=engine.editing,
            actor=actor,
        )

    def configurer(self, actor: Actor) -> Configurer:
        return Configurer(catalog=self.engine.catalog, author=self.author(actor))

    def steward(self, actor: Actor) -> Steward:
        engine = self.engine
        return Steward(
            paths=engine.paths,
            store=engine.store,
            clock=engine.clock,
            catalog=engine.catalog,
            briefer=engine.briefer,
            conversations=engine.conversations,
            conductor=engine.conductor,
            dispatcher=engine.dispatcher,
            worktrees=engine.worktrees,
            runners=engine.runners,
            author=self.author(actor),
            actor=actor,
        )

    def connector(self, actor: Actor) -> Connector:
        engine = self.engine
        return Connector(
            store=engine.store,
            clock=engine.clock,
            catalog=engine.catalog,
            conductor=engine.conductor,
            author=self.author(actor),
            configurer=self.configurer(actor),
            steward=self.steward(actor),
        )
