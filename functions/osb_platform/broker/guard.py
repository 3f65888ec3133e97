"""Restricts where requests may go. Users supply a broker's URL, and the worker may run inside a private network."""

from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address
from urllib.parse import urlsplit

from osb_platform.support.frozen import Frozen
from osb_platform.support.function_arns import FUNCTION_ARN, SCHEME

_NAT64 = IPv6Network("64:ff9b::/96")


class RefusedAddressError(Exception):
    pass


class BrokerFunction(Frozen):
    arn: str
    region: str


class Guard(Frozen):
    allow_http: bool = False
    allowed_cidrs: tuple[IPv4Network | IPv6Network, ...] = ()
    account: str = ""
    """The platform's own account. A broker's function may be anywhere in it."""
    function_arns: tuple[str, ...] = ()
    """The functions in other accounts that may be brokers."""

    def check_function(self, url: str, *, is_global: bool) -> BrokerFunction:
        """Check a `lambda:` URL. The worker invokes it with its own role, so only an administrator may choose one."""
        if not is_global:
            raise RefusedAddressError("only a global broker may have a lambda: URL")
        if not (arn := FUNCTION_ARN.fullmatch(url.removeprefix(SCHEME))):
            raise RefusedAddressError("it must be written as lambda:arn:aws:lambda:REGION:ACCOUNT:function:NAME")
        if arn["account"] != self.account and arn[0] not in self.function_arns:
            raise RefusedAddressError(
                "the function is in another account, and is not in the platform's brokerFunctionArns"
            )
        return BrokerFunction(arn[0], arn["region"])

    def check_url(self, url: str) -> None:
        """Make the checks that do not need the host name to be resolved."""
        try:
            parts = urlsplit(url)
            host, _ = parts.hostname, parts.port
        except ValueError:
            raise RefusedAddressError("it is not a URL") from None
        if FUNCTION_ARN.fullmatch(url):
            raise RefusedAddressError(f"a function's ARN needs {SCHEME} in front of it")
        if parts.scheme not in ("http", "https") or not host or not url.isprintable() or " " in url:
            raise RefusedAddressError("it must be an https:// URL with a host and no spaces")
        if parts.scheme == "http" and not self.allow_http:
            raise RefusedAddressError("plain HTTP is refused unless the platform is deployed with allowHttp")
        if "@" in parts.netloc:
            raise RefusedAddressError("it must not hold a user name or password; put them in an authSecret")
        try:
            literal = ip_address(host)
        except ValueError:
            return
        self.admit([str(literal)])

    def admit(self, addresses: list[str]) -> list[str]:
        """Return the host's addresses that the worker may connect to. Raises if there is none."""
        if allowed := [address for address in addresses if self._allows(ip_address(address))]:
            return allowed
        raise RefusedAddressError(f"{addresses[0]} is not a public address, and is not in the platform's allowedCidrs")

    def _allows(self, address: IPv4Address | IPv6Address) -> bool:
        if isinstance(address, IPv6Address):  # an IPv4 address embedded in an IPv6 one is checked as IPv4
            translated = IPv4Address(int(address) & 0xFFFFFFFF) if address in _NAT64 else None
            address = address.ipv4_mapped or address.sixtofour or translated or address
        if any(address in network for network in self.allowed_cidrs):
            return True
        site_local = isinstance(address, IPv6Address) and address.is_site_local
        return address.is_global and not (address.is_multicast or address.is_reserved or site_local)
