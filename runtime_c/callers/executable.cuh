// The standalone executable: its command line and its exit status.

// piece: exit_status_of check_call_status
#include <cstdio>
#include <exception>
// Runs `program`, and reports on standard error why it failed, if it did.
template <class Program>
int exit_status_of(Program program) {
  try {
    program();
    if (std::fflush(stdout) == 0 && !std::ferror(stdout)) return 0;
    throw Failure{Status::refused, "error: cannot write to standard output"};
  } catch (const Failure& failure) {
    std::fflush(stdout);
    std::fprintf(stderr, "%s\n", failure.message.c_str());
    return int(failure.status);
  } catch (const std::exception&) {
    std::fputs("error: out of host memory\n", stderr);
    return int(Status::broken);
  }
}

template <class State>
void check_call_status(const CallerContext<State>& context, int status) {
  if (status != 0) throw Failure{Status(status), context.error};
}

// piece: asks_for_main
#include <cstdio>
#include <string>
// The whole command line of a program that has only `main`.
inline bool asks_for_main(int argc, char** argv) {
  std::string words;
  for (int i = 1; i < argc; ++i) words += std::string(" ") + argv[i];
  if (words.empty() || words == " --entry main") return true;
  const std::string usage = "This program runs `main`, and takes no arguments.";
  if (words != " --help" && words != " -h") {
    throw Failure{Status::refused, "error: unexpected" + words + "\n" + usage};
  }
  std::puts(usage.c_str());
  return false;
}

// piece: CommandLine
#include <cstdio>
#include <string>
#include <vector>
struct CommandLine {
  std::string entry = "main";  // empty after --help
  std::string output;
  std::vector<std::string> arguments;

  // `signatures` has one such as "ramp(n: size, step: f32)" for each entry point.
  CommandLine(int argc, char** argv, std::initializer_list<std::string> signatures) {
    std::string usage =
        std::string("usage: ") + argv[0] + " [--entry NAME ARG...] [-o OUT]\n"
        "Runs `main`, or the entry point NAME. An ARG is a literal (2.5, [1, 2]) or a .npy file,\n"
        "by position or as name=ARG. The result is printed, or saved as OUT: a .npy file, or .npz\n"
        "for several arrays. The entry points are:";
    for (const std::string& signature : signatures) usage += "\n  " + signature;
    const auto misuse = [&](const std::string& cause) {
      return Failure{Status::refused, "error: " + cause + "\n" + usage};
    };
    for (int i = 1; i < argc; ++i) {
      const std::string word = argv[i];
      if (word == "--help" || word == "-h") {
        std::puts(usage.c_str());
        entry.clear();
        return;
      } else if (word == "--entry" || word == "-o") {
        if (++i == argc || !*argv[i]) throw misuse(word + " needs a value");
        (word == "-o" ? output : entry) = argv[i];
      } else if (word.rfind("--", 0) == 0) {
        throw misuse("unknown option " + word);
      } else {
        arguments.push_back(word);
      }
    }
    for (const std::string& signature : signatures) {
      if (signature.rfind(entry + "(", 0) == 0) return;
    }
    throw misuse("there is no entry point `" + entry + "`");
  }
};
