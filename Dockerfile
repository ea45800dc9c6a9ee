# A Ray head node whose GCS is lean-gcs. docs/adopting.md shows how to run it.
ARG PYTHON_VERSION=3.11
ARG BASE=python:${PYTHON_VERSION}-slim-bookworm

FROM ${BASE} AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY gcs gcs
RUN python3 -m venv /opt/ray \
    && /opt/ray/bin/pip install --no-cache-dir --constraint constraints.txt '.[ray]' \
    && /opt/ray/bin/gcs install

FROM ${BASE}
RUN useradd --uid 1000 --user-group --create-home ray \
    && install -d -o ray -g ray /var/lib/lean-gcs
COPY --from=build /opt/ray /opt/ray
ENV PATH=/opt/ray/bin:$PATH
USER 1000:1000
WORKDIR /home/ray
# The GCS, the dashboard and Ray Client.
EXPOSE 6379 8265 10001
HEALTHCHECK --interval=30s --timeout=20s --start-period=60s \
    CMD ["ray", "health-check", "--address=127.0.0.1:6379"]
CMD ["ray", "start", "--head", "--block", "--port=6379", "--dashboard-host=0.0.0.0"]
