"""What the review's page asks the server."""

from typing import Annotated, Any

from fastapi import Body, Depends, FastAPI, Query, Request, Response
from pydantic_core import to_json

from ecgflow.data.recording import Recording
from ecgflow.errors import EcgflowError
from ecgflow.holter.review import views
from ecgflow.holter.review.decisions import Decision, Seconds
from ecgflow.holter.review.folder import Folder
from ecgflow.holter.review.session import Session, Snapshot


def _json(value: Any, status: int = 200) -> Response:
    return Response(to_json(value, inf_nan_mode="null"), status, media_type="application/json")


def routes(folder: Folder) -> FastAPI:
    app = FastAPI(openapi_url=None)

    def opened(name: str) -> Session:
        return folder.session(name)

    Opened = Annotated[Session, Depends(opened)]

    def with_ecg(session: Session) -> tuple[Snapshot, Recording | None]:
        now = session.now()
        return now, session.recording(now.stored) if now.stored.facts.channels else None

    def state(name: str) -> dict[str, Any]:
        problem = folder.problems.get(name) or folder.problems.get("", "")
        return {"problem": problem, "in_cohort": len(folder.entries) > 1}

    @app.exception_handler(EcgflowError)
    def refuse(_: Request, error: EcgflowError) -> Response:
        return _json({"detail": str(error)}, 409)

    @app.exception_handler(OSError)
    def fail(_: Request, error: OSError) -> Response:
        return _json({"detail": f"Nothing was saved or read: {error.strerror}."}, 409)

    @app.get("/recordings")
    def recordings() -> Response:
        return _json(list(folder.rows()))

    @app.get("/overview")
    def overview(session: Opened, name: str) -> Response:
        return _json(views.overview(session.now()) | state(name))

    @app.get("/version")
    def version(session: Opened, name: str) -> Response:
        return _json({"version": session.now().version} | state(name))

    @app.get("/strip")
    def strip(
        session: Opened,
        start: Annotated[float, Query(ge=0, le=1e8)],
        seconds: Annotated[float, Query(ge=1, le=300)],
        filtered: bool = True,
    ) -> Response:
        return _json(views.strip(*with_ecg(session), start, seconds, filtered))

    @app.get("/list")
    def listed(
        session: Opened, list: str, by_time: bool, key: float | None = None, step: int = 0
    ) -> Response:
        return _json(views.listed(session.now(), list, by_time, key, step))

    @app.get("/overlays")
    def overlays(session: Opened) -> Response:
        return _json(views.overlays(session.now().stored))

    @app.post("/shapes")
    def shapes(session: Opened, times: Annotated[list[Seconds], Body(max_length=100)]) -> Response:
        return _json(views.shapes(*with_ecg(session), times))

    @app.post("/decide")
    def decide(session: Opened, name: str, model: str, decision: Decision) -> Response:
        edit = session.decide(decision, model)
        folder.edited(name)
        return _json({"id": edit.id, "summary": edit.summary})

    @app.post("/undo")
    def undo(
        session: Opened, name: str, id: Annotated[str, Body()], undone: Annotated[bool, Body()]
    ) -> Response:
        edit = session.set_undone(id, undone)
        folder.edited(name)
        return _json({"summary": edit.summary})

    return app
