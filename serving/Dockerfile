# docker build --build-context model=../models/poi --tag poi .
FROM tensorflow/serving:2.21.0

COPY --from=model . /models/poi
COPY config /config
ENV TF_ENABLE_ONEDNN_OPTS=1
USER 65534:65534
ENTRYPOINT ["tensorflow_model_server", \
    "--port=8500", \
    "--rest_api_port=8501", \
    "--model_config_file=/config/models.config", \
    "--enable_batching=true", \
    "--batching_parameters_file=/config/batching.config", \
    "--monitoring_config_file=/config/monitoring.config"]
