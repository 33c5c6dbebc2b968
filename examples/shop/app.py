"""A shop that tests its headline by clicks, and its checkout offer by revenue."""

import re
import secrets
from pathlib import Path

from flask import Flask, flash, redirect, render_template, request, session, url_for
from itsdangerous import BadData, URLSafeTimedSerializer

from upperhand.client import Client

PRICE, MOST_BAGS = 18, 10
HEADLINE = "Coffee, roasted every Monday"
LIST_PRICE = {"note": "Delivery is $5.", "delivery": 5, "discount": 0}
ROBOT = re.compile(r"(?<!cu)bot\b|crawl|spider", re.IGNORECASE)  # CUBOT makes phones


def lasting_secret(path):
    """A new one at each start would void the checkout pages that buyers have open."""
    if not path.exists():
        path.parent.mkdir(0o700, exist_ok=True)
        path.write_bytes(secrets.token_bytes())
    return path.read_bytes()


app = Flask(__name__)
app.secret_key = lasting_secret(Path(app.instance_path, "secret"))
app.config["SESSION_COOKIE_SAMESITE"] = "Lax"
quotes = URLSafeTimedSerializer(app.secret_key, "quote")
upperhand = Client()


@app.before_request
def recognise():
    session.permanent = True
    session.setdefault("guest", secrets.token_hex(16))


@app.after_request
def forbid_caching(response):
    response.cache_control.no_store = True
    return response


def show(experiment, default, default_payload):
    """The payload to show, and the decision that takes the outcome.

    Both stay in the session, so that in an outage a visitor keeps their arm and its credit.
    """
    decision = upperhand.select(
        experiment,
        session.get("customer") or session["guest"],
        default=default,
        default_payload=default_payload,
        preview=bool(ROBOT.search(request.user_agent.string)),
    )
    if decision.reason != "fallback" or experiment not in session:
        session[experiment] = [decision.payload, decision.decision_id]
    return session[experiment]


@app.get("/")
def home():
    headline, _ = show("headline", "plain", HEADLINE)
    return render_template("home.html", headline=headline, price=PRICE)


@app.get("/checkout")
def checkout():
    _, headline_id = session.get("headline", (None, None))
    upperhand.reward(headline_id, background=True)
    offer, decision_id = show("checkout", "list-price", LIST_PRICE)
    # The buyer pays what the page said, whatever happens to the experiment meanwhile.
    quote = quotes.dumps([offer, decision_id])
    return render_template(
        "checkout.html", note=offer["note"], quote=quote, price=PRICE, most=MOST_BAGS
    )


@app.post("/order")
def order():
    try:
        offer, decision_id = quotes.loads(request.form["quote"], max_age=86400)
    except BadData:
        flash("That page was too old, so nothing was ordered. Here is today's offer.")
        return redirect(url_for("checkout"))
    if (bags := request.form.get("bags", 0, type=float)) not in range(1, MOST_BAGS + 1):
        flash(f"Order 1 to {MOST_BAGS} whole bags.")
        return redirect(url_for("checkout"))
    total = round(bags * PRICE * (1 - offer["discount"]) + offer["delivery"], 2)
    number = secrets.token_hex(6)
    # With its number, each order adds to the decision's total. Money is not left to the
    # background, where a restart of the shop could catch it waiting.
    upperhand.reward(decision_id, total, event_id=number)
    return render_template("thanks.html", total=total, number=number)


@app.post("/log-in")
def log_in():
    """Any name will do. A real shop checks a password, and uses its own id for the customer."""
    name = " ".join(request.form["name"].split()).casefold()
    if not (name.isprintable() and 1 <= len(name) <= 60):
        flash("Give a name of up to 60 characters.")
    elif "customer" not in session:
        session["customer"] = f"customer:{name}"
        upperhand.alias(session["customer"], session["guest"])  # so their offer stays the same
    return redirect(url_for("home"))


@app.post("/log-out")
def log_out():
    session.clear()  # the guest id is that customer's now, so the next person needs a new one
    return redirect(url_for("home"))
