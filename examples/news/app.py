"""A news page whose top stories come from a catalog, and learn from what readers open."""

import secrets

from flask import Flask, redirect, render_template, request, session, url_for

from upperhand.client import Client, UpperhandError

CATALOG, SLOTS = "top-stories", 5
TOPICS = ("city", "food", "science", "sport")
REMEMBERED = 50  # stories read, which is as many as fit a cookie

app = Flask(__name__)
app.secret_key = secrets.token_bytes()  # a real site keeps one, or a restart forgets its readers
app.config["SESSION_COOKIE_SAMESITE"] = "Lax"
upperhand = Client()


@app.get("/")
def front_page():
    topic = request.args.get("topic")
    stories = upperhand.rank(
        CATALOG,
        SLOTS,
        user_id=session.setdefault("reader", secrets.token_hex(16)),
        context={"last_topic": session.get("last_topic")},
        filter={"topic": [topic]} if topic else None,
        exclude=session.get("read", []),
        default=[],  # if the service is down, the page goes out without this module
    )
    page = render_template("front.html", stories=stories, topics=TOPICS, topic=topic)
    return page, {"Cache-Control": "no-store"}


@app.get("/read/<topic>/<name>")
def read(topic, name):
    """A real site would show the story here."""
    upperhand.reward(request.args.get("decision"), background=True)
    session["read"] = [*session.get("read", []), name][-REMEMBERED:]
    session["last_topic"] = topic
    return redirect(url_for("front_page"))


@app.post("/publish")
def publish():
    """A real site would do this from its editors' tools, behind a login."""
    title, topic = request.form["title"], request.form["topic"]
    story = {
        "name": secrets.token_hex(6),
        "payload": {"title": title, "topic": topic},
        "features": {"topic": topic},
    }
    try:
        upperhand.change_arms(CATALOG, put=[story])
    except UpperhandError as error:
        return f"The story was not published. {error}", 503, {"Content-Type": "text/plain"}
    return redirect(url_for("front_page", topic=topic))
