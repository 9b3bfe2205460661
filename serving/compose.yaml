services:
  poi:
    build:
      context: .
      additional_contexts:
        model: ../models/poi
    # TF Serving has no authentication, so it is published on this machine alone.
    ports:
      - 127.0.0.1:8500:8500
      - 127.0.0.1:8501:8501
    # The server picks up each version that `poikeras export` adds here.
    volumes:
      - ../models/poi:/models/poi:ro
    restart: unless-stopped
