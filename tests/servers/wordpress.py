"""A real WordPress on loopback: Debian's package, on PHP's built-in server and a private MariaDB.

It serves only the REST API. All that it writes stays in the given folder, and it makes no outward calls.
"""

import gzip
import json
import os
import random
import secrets
import shutil
import socket
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import httpx2

_UNPACKED = Path(__file__).resolve().parents[2] / "build" / "wordpress" / "usr" / "share" / "wordpress"
WORDPRESS = _UNPACKED if _UNPACKED.is_dir() else Path("/usr/share/wordpress")
MISSING = "WordPress is not installed; `make wordpress` installs it with apt-get"
ROLES = ("administrator", "editor", "author", "contributor", "subscriber")
# Each role has an account of its name. These two are editors as well.
PERSON, TAGGER = "person", "tagger"
_PATH = f"{os.environ.get('PATH', os.defpath)}:/usr/sbin"

# The hooks are set before WordPress loads, so they hold for the installer too.
_CONFIG = """<?php
define('ABSPATH', __DIR__ . '/');
define('DB_NAME', 'wordpress');
define('DB_USER', 'root');
define('DB_PASSWORD', '');
define('DB_HOST', 'localhost:' . dirname(__DIR__) . '/db/socket');
define('DB_CHARSET', 'utf8mb4');
define('WP_HOME', 'http://' . ($_SERVER['HTTP_HOST'] ??= '127.0.0.1'));
define('WP_SITEURL', WP_HOME);
define('WP_ENVIRONMENT_TYPE', 'local');  // Allows application passwords over plain HTTP.
define('WP_HTTP_BLOCK_EXTERNAL', true);
define('DISABLE_WP_CRON', true);
define('AUTOMATIC_UPDATER_DISABLED', true);
define('WP_AUTO_UPDATE_CORE', false);
$table_prefix = 'wp_';
$answers = [
    'pre_http_request' => fn() => new WP_Error('http_request_not_executed', 'Outward calls are off.'),
    'pre_wp_mail' => fn() => false,
    'pre_option_default_pingback_flag' => fn() => 0,
    'pre_option_ping_sites' => fn() => '',
    'pre_option_show_avatars' => fn() => 0,
];
foreach ($answers as $hook => $answer) {
    $wp_filter[$hook][10][] = ['function' => $answer, 'accepted_args' => 0];
}
require ABSPATH . 'wp-settings.php';
"""
_INDEX = "<?php require __DIR__ . '/wp-config.php'; wp();"
_PHP_SETTINGS = (
    "disable_functions=curl_exec,curl_multi_exec,fsockopen,pfsockopen,stream_socket_client,gethostbyname,mail",
    "allow_url_fopen=0",
    "display_errors=0",
    "log_errors=1",
    "opcache.enable_cli=1",
)
_INSTALL = """
wp_install('Test site', 'administrator', 'administrator@example.invalid', false, '', $input['password']);
wp_delete_post(1, true);
foreach ($input['roles'] as $name => $role) {
    $user = ['user_login' => $name, 'user_pass' => $input['password'], 'role' => $role];
    $id = username_exists($name) ?: wp_insert_user($user);
    $passwords[$name] = WP_Application_Passwords::create_new_application_password($id, ['name' => 'test'])[0];
}
return $passwords;
"""
_INSERT = """
wp_defer_term_counting(true);
$wpdb->query('START TRANSACTION');
$ids = array_map(fn($post) => wp_insert_post(wp_slash($post + ['post_status' => 'publish'])), $input);
wp_defer_term_counting(false);
$wpdb->query('COMMIT');
return $ids;
"""
_READ = """
$rows = $wpdb->get_results("SELECT * FROM wp_posts WHERE post_type = 'post'", OBJECT_K);
foreach ($rows as $row) {
    $row->tags = $row->categories = [];
}
$terms = $wpdb->get_results('SELECT object_id, taxonomy, name FROM wp_term_relationships
    JOIN wp_term_taxonomy USING (term_taxonomy_id) JOIN wp_terms USING (term_id) ORDER BY term_id');
foreach ($terms as $term) {
    $field = $term->taxonomy == 'post_tag' ? 'tags' : 'categories';
    $rows[$term->object_id]->{$field}[] = wp_specialchars_decode($term->name, ENT_QUOTES);
}
return array_values($rows);
"""


def is_installed() -> bool:
    has_programs = all(shutil.which(name, path=_PATH) for name in ("php", "mariadbd"))
    return has_programs and (WORDPRESS / "wp-settings.php").exists()


class WordPress:
    """The server. Its methods act as `PERSON`, and `environment` holds the credentials of `TAGGER`."""

    def __init__(self, folder: Path):
        if not is_installed():
            raise FileNotFoundError(MISSING)
        self.folder = Path(folder).resolve()
        self._processes: list[subprocess.Popen] = []
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.address = f"wordpress:{self.url}"
        self._http = httpx2.Client(timeout=60, trust_env=False)
        self._create_files()
        try:
            self.start()
            roles = {role: role for role in ROLES} | {PERSON: "editor", TAGGER: "editor"}
            setup = {"password": secrets.token_hex(16), "roles": roles}
            self.passwords: dict[str, str] = self.run_php(_INSTALL, setup, installing=True)
        except BaseException:
            self.kill()
            raise
        self.environment = self.credentials(TAGGER)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self._http.close()

    def credentials(self, user: str) -> dict[str, str]:
        return {"WORDPRESS_USER": user, "WORDPRESS_PASSWORD": self.passwords[user]}

    def _create_files(self):
        site = self.folder / "site"
        (site / "wp-content").mkdir(parents=True)
        for name in ("wp-admin", "wp-includes", "wp-settings.php", "wp-load.php"):
            (site / name).symlink_to(WORDPRESS / name)
        (site / "wp-config.php").write_text(_CONFIG)
        (site / "index.php").write_text(_INDEX)
        (self.folder / "db").mkdir(mode=0o700)  # The database has no password, so its socket must be private.
        command, sql = [*self._mariadb, "--bootstrap"], b"CREATE DATABASE wordpress;\n"
        subprocess.run(command, input=sql, env={"PATH": _PATH}, capture_output=True, check=True)

    def start(self):
        if self._processes:
            return
        site, unix_socket = self.folder / "site", self.folder / "db" / "socket"
        self._spawn([*self._mariadb, "--skip-networking", "--skip-grant-tables", f"--socket={unix_socket}"])
        self._wait(socket.AF_UNIX, str(unix_socket))
        self._spawn([*self._php, "-S", f"127.0.0.1:{self.port}", "-t", site, site / "index.php"])
        self._wait(socket.AF_INET, ("127.0.0.1", self.port))

    def kill(self):
        """End both servers at once, as a crash would."""
        while self._processes:
            process = self._processes.pop()
            process.kill()
            process.wait()

    @property
    def _mariadb(self) -> list[str]:
        options = ["--no-defaults", f"--datadir={self.folder / 'db'}", "--innodb-log-file-size=8M"]
        options += ["--innodb-flush-log-at-trx-commit=2"]  # Survives a killed process, and is much faster.
        return ["mariadbd", *options, *["--user=root"] * (os.getuid() == 0)]

    @property
    def _php(self) -> list[str]:
        return ["php", *(f"-d{setting}" for setting in _PHP_SETTINGS)]

    def _spawn(self, command):
        with (self.folder / "server.log").open("ab") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self._processes.append(subprocess.Popen(command, env={"PATH": _PATH}, **streams))

    def _wait(self, family, address):
        deadline = time.monotonic() + 60
        while self._processes[-1].poll() is None and time.monotonic() < deadline:
            with socket.socket(family) as probe:
                if probe.connect_ex(address) == 0:
                    return
            time.sleep(0.05)
        raise RuntimeError(f"{self._processes[-1].args[0]} did not start: see {self.folder / 'server.log'}")

    def run_php(self, code: str, value=None, *, installing=False):
        """Run a function's body inside WordPress, with `value` as `$input`, and return its result."""
        script = f"""
            define('WP_INSTALLING', {json.dumps(installing)});
            require 'wp-config.php';
            require ABSPATH . 'wp-admin/includes/{"upgrade" if installing else "admin"}.php';
            WP_INSTALLING or wp_set_current_user(null, '{PERSON}');
            $run = function ($input) use ($wpdb) {{ {code} }};
            echo json_encode($run(json_decode(stream_get_contents(STDIN), true)));
        """
        command = [*self._php, "-dopcache.enable_cli=0", "-r", script]
        options = {"cwd": self.folder / "site", "env": {"PATH": _PATH}, "capture_output": True, "text": True}
        done = subprocess.run(command, input=json.dumps(value), check=False, **options)
        try:
            return json.loads(done.stdout)
        except ValueError:
            raise RuntimeError(f"PHP failed: {done.stderr[-2000:]} {done.stdout[-2000:]}") from None

    def request(self, method: str, route: str, body=None, *, user=PERSON, **query) -> httpx2.Response:
        """Call the REST API, with a route such as `posts/7`."""
        auth = (user, self.passwords[user]) if user else None
        query = {"rest_route": f"/wp/v2/{route}"} | query
        return self._http.request(method, f"{self.url}/", params=query, json=body, auth=auth)

    def add_post(self, title: str, content="", tags=(), *, user=PERSON, **fields) -> int:
        post = {"title": title, "content": content, "tags": self.create_tags(tags), "status": "publish"}
        return self.request("POST", "posts", post | fields, user=user).raise_for_status().json()["id"]

    def edit(self, number: int, **fields):
        """Change a post's fields, which have the REST API's names. `tags` is a list of names."""
        if "tags" in fields:
            fields["tags"] = self.create_tags(fields["tags"])
        self.request("POST", f"posts/{number}", fields).raise_for_status()

    def create_tags(self, names) -> list[int]:
        """Return the tags' numbers, creating those that are missing."""
        replies = [self.request("POST", "tags", {"name": name}).json() for name in names]
        return [reply.get("id") or reply["data"]["term_id"] for reply in replies]

    def insert(self, posts: list[dict]) -> list[int]:
        """Add many posts quickly, as an importer does. Each has the fields of `wp_insert_post`."""
        return self.run_php(_INSERT, posts)

    def insert_posts(self, posts: list[dict]) -> list[int]:
        """Add posts that have a `title`, a `text` and `tags`."""
        fields = {"post_title": "title", "post_content": "text", "tags_input": "tags"}
        return self.insert([{field: post[key] for field, key in fields.items()} for post in posts])

    def read_posts(self) -> dict[int, dict]:
        """Return each post's row of the database, with the names of its `tags` and `categories`."""
        return {int(row["ID"]): row for row in self.run_php(_READ)}

    def read_tags(self) -> dict[int, set[str]]:
        return {number: set(row["tags"]) for number, row in self.read_posts().items()}

    def clear(self):
        """Delete every post and tag."""
        self.run_php("""
            $wpdb->query('DELETE FROM wp_posts');
            $wpdb->query('DELETE FROM wp_postmeta');
            $wpdb->query('DELETE FROM wp_term_relationships');
            $wpdb->query('DELETE FROM wp_term_taxonomy WHERE term_id > 1');
            $wpdb->query('DELETE FROM wp_terms WHERE term_id > 1');
        """)

    def load_export(self, export: Path, seed=0) -> dict[int, set[str]]:
        """Load the posts of exports/wxr-cc-labs, and leave a fifth of the tagged ones untagged.

        Returns:
            The tags that were held back, by the post's number.
        """
        with gzip.open(export / "wordpress.xml.gz") as file:
            items = ElementTree.parse(file).findall(".//item[{*}post_type='post']")
        posts = [
            {
                "post_title": item.findtext("title"),
                "post_content": item.findtext("{http://purl.org/rss/1.0/modules/content/}encoded"),
                "post_date": item.findtext("{*}post_date"),
                "post_name": item.findtext("{*}post_name"),
                "post_status": item.findtext("{*}status"),
                "tags_input": [tag.text for tag in item.findall("category[@domain='post_tag']")],
            }
            for item in items
        ]
        tagged = [at for at, post in enumerate(posts) if post["tags_input"]]
        chosen = random.Random(seed).sample(tagged, len(tagged) // 5)
        held_back = {at: set(posts[at].pop("tags_input")) for at in chosen}
        numbers = self.insert(posts)
        return {numbers[at]: tags for at, tags in held_back.items()}
