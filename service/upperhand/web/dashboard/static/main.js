// Every page loads this. Each module looks for its own part of the page.
import "./controls.js";
import "./definition.js";
import "./forms.js";
import "./live.js";
import "./tooltip.js";
