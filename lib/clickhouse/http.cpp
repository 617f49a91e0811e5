#include "clickhouse/http.h"

#include <curl/curl.h>
#include <dlfcn.h>

#include <algorithm>
#include <cctype>
#include <memory>

#include "base/units.h"

namespace weft::clickhouse {
namespace {

constexpr long kConnectSeconds = 10;
constexpr uint64_t kMaxReplySize = uint64_t{4} << 30;
constexpr uint64_t kMaxComplaintSize = 64 << 10;

// libcurl brings some thirty libraries with it, so linking it would slow the start of every
// command.
struct Curl {
  decltype(&curl_global_init) global_init;
  decltype(&curl_easy_init) init;
  decltype(&curl_easy_setopt) set;
  decltype(&curl_easy_perform) perform;
  decltype(&curl_easy_getinfo) get;
  decltype(&curl_easy_cleanup) cleanup;
  decltype(&curl_easy_strerror) describe;
};

Result<Curl> OpenCurl() {
  void* library = dlopen("libcurl.so.4", RTLD_NOW);
  if (library == nullptr) {
    return Fail("ClickHouse is reached through libcurl: {}; install libcurl4", dlerror());
  }
  const auto find = [library]<typename F>(F& function, const char* name) {
    function = reinterpret_cast<F>(dlsym(library, name));
    return function != nullptr;
  };
  Curl curl{};
  if (find(curl.global_init, "curl_global_init") && find(curl.init, "curl_easy_init") &&
      find(curl.set, "curl_easy_setopt") && find(curl.perform, "curl_easy_perform") &&
      find(curl.get, "curl_easy_getinfo") && find(curl.cleanup, "curl_easy_cleanup") &&
      find(curl.describe, "curl_easy_strerror") &&
      curl.global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK) {
    return curl;
  }
  return Fail("libcurl.so.4 cannot be started; install libcurl4 again");
}

struct Receiver {
  const Request& request;
  std::string& body;
  uint64_t limit = kMaxReplySize;
  bool is_complaint = false;
};

size_t TakeBody(char* bytes, size_t /*one*/, size_t size, void* to) noexcept {
  auto& receiver = *static_cast<Receiver*>(to);
  if (!receiver.is_complaint && !receiver.request.is_expected({bytes, size})) {
    receiver.is_complaint = true;
    receiver.limit = receiver.body.size() + size + kMaxComplaintSize;
  }
  if (receiver.body.size() + size > receiver.limit) return 0;
  try {
    receiver.body.append(bytes, size);
  } catch (const std::bad_alloc&) {
    return 0;
  }
  return size;
}

int ShouldStop(void* stopping, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  return static_cast<const std::atomic<bool>*>(stopping)->load() ? 1 : 0;
}

// The next step after a failure that will not pass, or null.
const char* AdviceFor(CURLcode code) {
  switch (code) {
    case CURLE_PEER_FAILED_VERIFICATION:
      return "use the name in its certificate, and give its authority with --tls-ca FILE";
    case CURLE_SSL_CACERT_BADFILE:
      return "--tls-ca takes a file of certificates, in PEM";
    case CURLE_URL_MALFORMAT:
      return "write http://HOST:8123 or https://HOST:8443";
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_WEIRD_SERVER_REPLY:
      return "name its HTTP port, which is usually 8123";
    default:
      return nullptr;
  }
}

}  // namespace

Result<Reply> Post(const Endpoint& endpoint, const Request& request) {
  static const Result<Curl> kCurl = OpenCurl();
  if (!kCurl) return tl::unexpected(kCurl.error());
  const std::unique_ptr<CURL, decltype(Curl::cleanup)> handle(kCurl->init(), kCurl->cleanup);
  if (!handle) return Fail("libcurl is out of memory");
  const auto set = [&](CURLoption option, auto value) { kCurl->set(handle.get(), option, value); };

  Reply reply;
  Receiver receiver{request, reply.body};
  char detail[CURL_ERROR_SIZE] = "";
  char no_expectation[] = "Expect:";
  char content_type[] = "Content-Type: application/octet-stream";
  curl_slist second_header{no_expectation, nullptr};
  curl_slist headers{content_type, &second_header};
  const std::string url =
      endpoint.url + (request.parameters.empty() ? "/" : "/?") + request.parameters;
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_HTTPHEADER, &headers);
  set(CURLOPT_USERAGENT, "weft");
  set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
  set(CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
  set(CURLOPT_UPLOAD_BUFFERSIZE, 512L << 10);
  set(CURLOPT_WRITEFUNCTION, TakeBody);
  set(CURLOPT_WRITEDATA, &receiver);
  set(CURLOPT_ERRORBUFFER, detail);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_TCP_KEEPALIVE, 1L);
  set(CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  if (IsLoopback(endpoint.url)) set(CURLOPT_PROXY, "");
  if (!endpoint.ca_file.empty()) {
    set(CURLOPT_CAINFO, endpoint.ca_file.c_str());
    set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
  }
  if (!endpoint.credentials.user.empty()) {
    set(CURLOPT_USERNAME, endpoint.credentials.user.c_str());
    set(CURLOPT_PASSWORD, endpoint.credentials.password.c_str());
  }
  if (request.silence_limit != 0) {
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    set(CURLOPT_LOW_SPEED_TIME,
        static_cast<long>(std::clamp<uint64_t>(request.silence_limit / 1'000'000'000, 1, 86400)));
  }
  if (request.stopping != nullptr) {
    set(CURLOPT_XFERINFOFUNCTION, ShouldStop);
    set(CURLOPT_XFERINFODATA, request.stopping);
    set(CURLOPT_NOPROGRESS, 0L);
  }

  const CURLcode code = kCurl->perform(handle.get());
  kCurl->get(handle.get(), CURLINFO_RESPONSE_CODE, &reply.status);
  if (code == CURLE_OK || (code == CURLE_WRITE_ERROR && receiver.is_complaint)) return reply;
  if (code == CURLE_WRITE_ERROR) {
    return Fail(
        "the answer from ClickHouse at {} is over {}, or does not fit in memory; select less",
        endpoint.url, FormatSize(kMaxReplySize));
  }
  reply.fault = detail[0] != '\0' ? detail : kCurl->describe(code);
  if (const char* advice = AdviceFor(code)) {
    return Fail("cannot use ClickHouse at {}: {}; {}", endpoint.url, reply.fault, advice);
  }
  return reply;
}

std::string EscapeForUrl(std::string_view text) {
  std::string escaped;
  for (const uint8_t c : text) {
    escaped += std::isalnum(c) != 0 || c == '_' ? std::string(1, c) : fmt::format("%{:02X}", c);
  }
  return escaped;
}

}  // namespace weft::clickhouse
