class ApiError(Exception):
    """An answer of GitHub's other than success."""

    def __init__(self, status, message, **more):
        super().__init__(message)
        self.status = status
        self.body = {"message": message, "documentation_url": "https://docs.github.com/rest", **more}


def not_found():
    return ApiError(404, "Not Found")


def invalid(resource, message):
    return ApiError(422, "Validation Failed", errors=[{"resource": resource, "code": "custom", "message": message}])


def found(value):
    if value is None:
        raise not_found()
    return value
