FROM python:3.13-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY service service
# The service draws no plots, so its image goes without matplotlib and what that brings.
RUN python -m venv /opt/upperhand \
    && sed -i.whole '/"matplotlib/d' pyproject.toml \
    && /opt/upperhand/bin/pip install --no-cache-dir -c constraints.txt .

FROM python:3.13-slim
RUN useradd --system --uid 10001 --create-home upperhand
COPY --from=build /opt/upperhand /opt/upperhand
ENV PATH=/opt/upperhand/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/upperhand
EXPOSE 8000
# /healthz, not /readyz: while Redis is down, a running worker still answers with fallbacks.
HEALTHCHECK --interval=10s --timeout=3s --start-period=15s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/healthz'); assert c.getresponse().status == 200"]
CMD ["upperhand", "serve", "--host", "0.0.0.0", "--port", "8000"]
