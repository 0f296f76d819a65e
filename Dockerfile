# Any images with Node 24 on the PATH will do. Only the first needs npm.
ARG BUILD_BASE=docker.io/library/node:24-slim
ARG BASE=docker.io/library/node:24-slim

# The bundle is the same on every architecture.
FROM --platform=$BUILDPLATFORM ${BUILD_BASE} AS build
WORKDIR /src
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build

FROM ${BASE}
COPY --from=build /src/package.json /src/LICENSE /app/
COPY --from=build /src/dist /app/dist
ENV HOST=0.0.0.0 NODE_ENV=production
# A number, so that the kubelet can tell that it is not root.
USER 65532:65532
EXPOSE 8080 9443
ENTRYPOINT ["node", "/app/dist/main.js"]
CMD ["--help"]
