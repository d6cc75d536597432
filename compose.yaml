# callmend in front of Ollama. After `docker compose up -d`, pull a model with
# `docker compose exec ollama ollama pull MODEL`, and give your agent http://127.0.0.1:11435/v1.
services:
  ollama:
    image: ollama/ollama
    volumes:
      - models:/root/.ollama
    restart: unless-stopped

  callmend:
    build: .
    environment:
      CALLMEND_UPSTREAM: http://ollama:11434
      CALLMEND_ALLOW_HOSTS: callmend # the name that other containers use
      CALLMEND_API_KEY: ${CALLMEND_API_KEY:-}
    ports:
      - 127.0.0.1:11435:11435
    depends_on:
      - ollama
    stop_grace_period: 35s # longer than shutdown_grace
    restart: unless-stopped

volumes:
  models:
