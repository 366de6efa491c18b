# From the repository's root:
#   docker build -f ops/deploy/Dockerfile -t moorage .
#   docker run -d --name moorage -p 127.0.0.1:7433:7433 \
#     -v moorage-home:/home/moorage -v "$PWD":/workspace moorage
#   docker exec -it moorage moorage doctor
# Agents end with the container. Their conversations go on in the next one.
FROM python:3.11-slim-bookworm

RUN apt-get update \
 && apt-get install -y --no-install-recommends bubblewrap ca-certificates git tini \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --create-home --uid 1000 moorage

COPY pyproject.toml constraints.txt README.md LICENSE /src/
COPY actors /src/actors
COPY events /src/events
COPY storage /src/storage
COPY ops /src/ops
RUN pip install --no-cache-dir -c /src/constraints.txt /src && rm -rf /src

USER moorage
WORKDIR /workspace
VOLUME /home/moorage
EXPOSE 7433
HEALTHCHECK CMD ["python", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:7433/readyz')"]

# The agents cannot be left running, so have them stopped in order and their turns' ends recorded.
STOPSIGNAL SIGQUIT
# Keepers are orphans by design, and need an init to reap them.
ENTRYPOINT ["tini", "--", "moorage"]
CMD ["serve", "--host", "0.0.0.0"]
